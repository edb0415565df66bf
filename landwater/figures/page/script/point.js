// What each run says at the pinned place.

const pair = (label, text) =>
  element("div", {}, element("dt", {}, label), " ", element("dd", {}, text));

function thoughtsAt({ run, grid }, i) {
  const found = run.thoughts[keyOf(grid.asked || grid, i)];
  const parts = found?.flatMap(({ about, text }) => [
    element("small", {}, about),
    element("p", {}, text),
  ]);
  return parts && element("div", { className: "thoughts" }, ...parts);
}

function reading(name, where, ...parts) {
  return element(
    "div",
    { className: "reading" },
    element("p", {}, element("b", {}, where), ` · ${name}`),
    ...parts,
  );
}

/** Says that a run has no answer at a place, with a button that pins the nearest that has one. */
function noAnswer({ run, grid }, place) {
  const nearest = placeOf(grid, nearestPoint(grid, place));
  const onclick = () => {
    const panel = panels.find(({ map }) => map.run === run) ?? panels[0];
    panel.canvas.focus({ preventScroll: true });
    pinAt(panel, nearest);
  };
  const button = element("button", { onclick }, `Pin ${placeText(nearest)}`);
  const text = element("p", {}, "No answer here. The nearest answered point is circled. ", button);
  return reading(run.name, placeText(place), text);
}

/** A cell is read at its own point, which need not be the pin, so each run names its place. */
function readingOf(side, place) {
  const { run, grid, layers, depth } = side;
  const i = pointAt(grid, place);
  if (i < 0) return noAnswer(side, place);
  const values = Object.keys(layers)
    .filter((key) => !isExpert(key) || key === scene.key)
    .map((key) => layers[key])
    .filter((layer) => layer.reading && !Number.isNaN(layer.values[i]))
    .map((layer) => pair(layer.reading, valueText(layer.scale, layer.values[i])));
  const votes = grid.votes && pair("Votes", counted(grid.votes[i]));
  const asked = grid.asked && pair("Asked at", placeText(placeOf(grid.asked, i)));
  const list = element("dl", {}, ...values, votes, asked);
  const name = depth ? `${run.name} at layer ${depth}` : run.name;
  return reading(name, placeText(placeOf(grid, i)), list, thoughtsAt(side, i));
}

/** Under a difference both runs are read at the point that it was taken at. */
function readingsAt({ sides, difference }, pin) {
  const i = difference ? pointAt(difference.grid, pin) : -1;
  if (i < 0 || Number.isNaN(difference.layer.values[i]))
    return sides.map((side) => readingOf(side, pin));
  const { scale, title, values } = difference.layer;
  const gap = element("dl", {}, pair(scale.label ?? title, valueText(scale, values[i])));
  const own = sides.map((side) => readingOf(side, placeOf(difference.grid, i)));
  return [...own, element("div", { className: "reading" }, gap)];
}

/** By distance on the sphere. */
function nearestPoint(grid, place) {
  const [sin, cos] = [Math.sin, Math.cos].map((of) => (degrees) => of((degrees * Math.PI) / 180));
  return cheapest(grid.lat.length, (i) => {
    const { lat, lon } = placeOf(grid, i);
    return -sin(lat) * sin(place.lat) - cos(lat) * cos(place.lat) * cos(lon - place.lon);
  });
}

/** The next point to the `east` or `north`, each -1, 0 or 1. */
function pointToward(grid, place, east, north) {
  return cheapest(grid.lat.length, (i) => {
    const { lat, lon } = placeOf(grid, i);
    const [x, y] = [wrap(lon - place.lon), lat - place.lat];
    const [ahead, aside] = [x * east + y * north, Math.abs(x * north - y * east)];
    return ahead > 1 / MILLION ? ahead + 3 * aside : Infinity;
  });
}
