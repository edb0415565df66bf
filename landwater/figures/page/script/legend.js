// Says what each colour on a map means: also ties, missing points and values beyond the ends.

const MOST_KINDS = 24;

const swatch = (background, className = "") =>
  element("i", { className, style: background && `background: ${background}` });

/** The kinds that are drawn, or the commonest if they are many. */
function kindKeys({ scale, values }) {
  const counts = scale.kinds.map(() => 0);
  for (const value of values) if (!Number.isNaN(value)) counts[value]++;
  const drawn = [...counts.keys()].filter((i) => counts[i]).sort((a, b) => counts[b] - counts[a]);
  const shown = drawn.slice(0, MOST_KINDS).sort((a, b) => a - b);
  const keys = shown.map((i) => element("span", {}, swatch(scale.colours[i]), scale.kinds[i]));
  const rest = drawn.length - shown.length;
  return rest ? [...keys, element("span", {}, `and ${rest} rarer ones, named when pinned`)] : keys;
}

function rampKeys({ title, scale, values }) {
  // The values are in single precision, so the ends are rounded as they were.
  const below = values.some((value) => value < Math.fround(scale.low));
  const above = values.some((value) => value > Math.fround(scale.high));
  const end = (value, beyond) =>
    element("span", { className: "end" }, numberText(scale, value, 20), beyond);
  const ramp = swatch(`linear-gradient(to right, ${scale.colours})`, "ramp");
  return [
    element("span", { hidden: title.startsWith(scale.label) }, scale.label),
    element(
      "span",
      {},
      end(scale.low, below && " or less"),
      ramp,
      end(scale.high, above && " or more"),
    ),
  ];
}

function legendOf({ grid, layer, missing }) {
  const keys = layer.scale.kinds.length ? kindKeys(layer) : rampKeys(layer);
  const unasked = !isDotted(grid) && cellsOf(grid).includes(-1);
  const gaps = layer.values.some(Number.isNaN) ? "No value" : unasked && "No answer, or not asked";
  return gaps ? [...keys, element("span", {}, swatch("", "missing"), missing ?? gaps)] : keys;
}
