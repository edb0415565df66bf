// What the choices come to: which runs and maps are shown. Nothing here computes a score.

const AGREEMENT = { kinds: ["The same", "Different"], colours: ["#f1efe8", "#5b3794"] };

const runNamed = (name) => data.runs.find((run) => run.name === name);
const isExpert = (key) => key.startsWith("expert-");
const spacingOf = (grid) => grid.label?.replaceAll("°", "") ?? "";

/** A run as one of the model's layers answered it, at the usual threshold. */
function earlierSide(run, grid, { depth, layers, scores }) {
  const shown = Object.entries(grid.layers).map(([key, own]) => {
    const title = `${own.title} · layer ${depth}`;
    if (key === "mass") return [key, { ...own, title: `${own.title} · last layer`, reading: null }];
    return [key, layers[key] ? { ...layers[key], title, featured: own.featured } : own];
  });
  return { run, grid, layers: Object.fromEntries(shown), scores, depth };
}

/** A run at the chosen spacing and model layer, if it has those, and at the chosen threshold. */
function sideOf(run, { spacing, threshold, depth }) {
  const grid = run.grids.find((own) => spacingOf(own) === spacing) ?? run.grids[0];
  const earlier = depth && grid.depths.slice(0, -1).find((own) => own.depth >= depth);
  if (earlier) return earlierSide(run, grid, earlier);
  if (!grid.threshold || threshold === null)
    return { run, grid, layers: grid.layers, scores: grid.scores };
  const position = Math.round(100 * threshold) - 1;
  const layers = Object.entries(grid.layers).map(([key, layer]) => {
    const [changes, values] = [grid.threshold.layers[key], Float32Array.from(layer.values)];
    for (let i = 0; i < (changes?.ends[position] ?? 0); i++)
      values[changes.points[i]] = changes.values[i];
    return [key, { ...layer, values }];
  });
  const scores = { ...grid.scores, ...grid.threshold.scores[position] };
  return { run, grid, layers: Object.fromEntries(layers), scores };
}

/** For each point of `grid`, the same point of `other`, or -1. */
const matches = remembering((grid) =>
  remembering((other) => {
    const index = new Map(Array.from(other.lat, (_, i) => [keyOf(other, i), i]));
    return Int32Array.from(grid.lat, (_, i) => index.get(keyOf(grid, i)) ?? -1);
  }),
);

const haveSamePoints = (grid, other) =>
  grid.lat.length === other.lat.length && !matches(grid)(other).includes(-1);

/** Even about zero, and wide enough for all but the largest 2%. */
function differenceScale(scale, values) {
  const sizes = values
    .map(Math.abs)
    .filter((size) => size > 0 && size < Infinity)
    .sort();
  const high = Number((sizes[Math.floor(0.98 * sizes.length)] ?? 1).toPrecision(2));
  const infinite = ["lower without limit", "higher without limit"];
  return {
    ...scale,
    label: `Difference in ${scale.label}`,
    low: -high,
    high,
    colours: data.diverging,
    infinite,
  };
}

/** The first run minus the second where both were asked, on the coarser one's cells. */
function differenceMap(sides, key) {
  const step = ({ grid }) => grid.lattice?.latStep ?? Infinity;
  const { run, grid } = sides[Number(step(sides[1]) > step(sides[0]))];
  const { title, scale, relative } = sides[0].layers[key];
  const barred = relative && !haveSamePoints(sides[0].grid, sides[1].grid);
  const compared = (value) => (barred ? NaN : (scale.groups[value] ?? value ?? NaN));
  const [one, other] = sides.map((side) =>
    Float32Array.from(matches(grid)(side.grid), (i) => compared(side.layers[key].values[i])),
  );
  const values = one.map((a, i) => {
    const gap = a === other[i] ? 0 : a - other[i];
    return scale.kinds.length ? Math.sign(Math.abs(gap)) : gap;
  });
  const shared = values.filter((value) => !Number.isNaN(value));
  const found = scale.kinds.length
    ? `They differ at ${counted(shared.filter(Boolean).length)} of the ${counted(shared.length)} points that both have.`
    : `At the ${counted(shared.length)} points that both have.`;
  const nothing = barred
    ? "This layer depends on all of a run's points, and these two have different points. See them side by side."
    : "These two share no point. Choose another spacing, or see them side by side.";
  const layer = {
    title,
    values,
    scale: scale.kinds.length ? AGREEMENT : differenceScale(scale, values),
    meaning: shared.length ? found : nothing,
  };
  const name = sides
    .map((side) => side.run.name)
    .join(scale.kinds.length ? " against " : " minus ");
  return { name, run, grid, layer, missing: barred ? "Not compared" : "Not in both runs" };
}

/** The least box that holds both. */
function boxAround(one, other = one) {
  const turn = 360 * Math.round((one.west + one.east - other.west - other.east) / 720);
  const [west, east] = [
    Math.min(one.west, other.west + turn),
    Math.max(one.east, other.east + turn),
  ];
  const lats = { south: Math.min(one.south, other.south), north: Math.max(one.north, other.north) };
  return east - west < 360 ? { west, east, ...lats } : { west: -180, east: 180, ...lats };
}

function warningsOf(choices, runs) {
  const absent = [choices.run, choices.versus].filter((name) => name !== null && !runNamed(name));
  return [
    ...absent.map((name) => `The address names the run ${name}, which is not on this page.`),
    ...runs.flatMap(({ name, caveats }) => caveats.map((note) => `${name}: ${note}`)),
  ];
}

/** Until a layer is chosen, the answers come with any that show what they hide, as in map.png. */
function sceneOf(choices) {
  const first = runNamed(choices.run) ?? data.runs[0];
  const runs = [...new Set([first, runNamed(choices.versus) ?? first])];
  const sides = runs.map((run) => sideOf(run, choices));
  const keys = Object.keys(sides[0].layers).filter((key) =>
    sides.every(({ layers }) => layers[key]),
  );
  const key = keys.includes(choices.layer) ? choices.layer : null;
  const comparable = first.task === runs[1]?.task;
  const difference =
    comparable && choices.mode === "difference" && differenceMap(sides, key ?? "map");
  const featured = keys.filter(
    (own) => !difference && sides.some(({ layers }) => layers[own].featured),
  );
  const mapsOf = (own) =>
    sides.map(({ run, grid, layers }) => ({ name: run.name, run, grid, layer: layers[own] }));
  const maps = difference ? [difference] : (key ? [key] : ["map", ...featured]).flatMap(mapsOf);
  const [box, warnings] = [boxAround(...runs.map((run) => run.box)), warningsOf(choices, runs)];
  return { sides, keys, key, featured, comparable, difference, maps, box, warnings };
}
