// What the choices come to: which runs and maps are shown. Nothing here computes a score.

const GLOBE = { west: -180, south: -90, east: 180, north: 90 };
const AGREEMENT = { kinds: ["The same", "Different"], colours: ["#f1efe8", "#5b3794"] };

const spacingOf = (grid) => grid.label?.replaceAll("°", "") ?? "";

/** A run at the chosen spacing, if it has that, and at the chosen threshold. */
function sideOf(run, { spacing, threshold }) {
  const grid = run.grids.find((own) => spacingOf(own) === spacing) ?? run.grids[0];
  if (!grid.threshold || threshold === null) return { run, grid, layers: grid.layers, scores: grid.scores };
  const position = Math.round(100 * threshold) - 1;
  const layers = Object.entries(grid.layers).map(([key, layer]) => {
    const [changes, values] = [grid.threshold.layers[key], Float32Array.from(layer.values)];
    for (let i = 0; i < (changes?.ends[position] ?? 0); i++) values[changes.points[i]] = changes.values[i];
    return [key, { ...layer, values }];
  });
  const scores = { ...grid.scores, ...grid.threshold.scores[position] };
  return { run, grid, layers: Object.fromEntries(layers), scores };
}

/** For each point of `grid`, the same point of `other`, or -1. */
function matches(grid, other) {
  const index = new Map(Array.from(other.lat, (_, i) => [keyOf(other, i), i]));
  return Int32Array.from(grid.lat, (_, i) => index.get(keyOf(grid, i)) ?? -1);
}

/** Even about zero, and wide enough for all but the largest 2%. */
function differenceScale(scale, values) {
  const sizes = values.map(Math.abs).filter((size) => size > 0 && size < Infinity).sort();
  const high = Number((sizes[Math.floor(0.98 * sizes.length)] ?? 1).toPrecision(2));
  const infinite = ["lower without limit", "higher without limit"];
  return { ...scale, label: `Difference in ${scale.label}`, low: -high, high, colours: data.diverging, infinite };
}

/** The first run minus the second where both were asked, on the coarser one's cells. */
function differenceMap(sides, key) {
  const step = ({ grid }) => grid.lattice?.latStep ?? Infinity;
  const { run, grid } = sides[Number(step(sides[1]) > step(sides[0]))];
  const { title, scale } = sides[0].layers[key];
  const [one, other] = sides.map((side) =>
    Float32Array.from(matches(grid, side.grid), (i) => side.layers[key].values[i] ?? NaN),
  );
  const values = one.map((a, i) => {
    const gap = a === other[i] ? 0 : a - other[i];
    return scale.kinds.length ? Math.sign(Math.abs(gap)) : gap;
  });
  const shared = values.filter((value) => !Number.isNaN(value));
  const found = scale.kinds.length
    ? `They differ at ${counted(shared.filter(Boolean).length)} of the ${counted(shared.length)} points that both have.`
    : `At the ${counted(shared.length)} points that both have.`;
  const layer = {
    title,
    values,
    scale: scale.kinds.length ? AGREEMENT : differenceScale(scale, values),
    meaning: shared.length ? found : "These two share no point. Choose another spacing, or see them side by side.",
  };
  const name = sides.map((side) => side.run.name).join(scale.kinds.length ? " against " : " minus ");
  return { name, run, grid, layer, missing: "Not in both runs" };
}

/** The answers come with any layer that shows what they hide, as in map.png. */
function mapsOf(sides, key) {
  const featured = (name) => key === "map" && sides.every(({ layers }) => layers[name]) && sides.some(({ layers }) => layers[name].featured);
  const keys = new Set([key, ...Object.keys(sides[0].layers).filter(featured)]);
  return [...keys].flatMap((name) =>
    sides.map(({ run, grid, layers }) => ({ name: run.name, run, grid, layer: layers[name], missing: "No answer" })),
  );
}

function sceneOf(choices) {
  const named = (name) => data.runs.find((run) => run.name === name);
  const runs = [named(choices.run) ?? data.runs[0], named(choices.versus)].filter(Boolean);
  const sides = runs.map((run) => sideOf(run, choices));
  const keys = Object.keys(sides[0].layers).filter((key) => sides.every(({ layers }) => layers[key]));
  const key = keys.includes(choices.layer) ? choices.layer : "map";
  const comparable = runs[0].task === runs[1]?.task;
  const difference = comparable && choices.mode === "difference" ? differenceMap(sides, key) : null;
  const warnings = [choices.run, choices.versus]
    .filter((name) => name !== null && !named(name))
    .map((name) => `The address names the run ${name}, which is not on this page.`);
  for (const { name, caveats } of new Set(runs)) warnings.push(...caveats.map((note) => `${name}: ${note}`));
  const alike = runs.every(({ box }) => JSON.stringify(box) === JSON.stringify(runs[0].box));
  const maps = difference ? [difference] : mapsOf(sides, key);
  return { sides, keys, key, comparable, difference, maps, warnings, box: alike ? runs[0].box : GLOBE };
}
