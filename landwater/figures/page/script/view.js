// Which part of the world is seen. A view is a centre and the `span` of longitude across it.

const TICKS_DEG = [
  0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 45, 60, 90,
];
const MOST_ZOOM = 256;

/** The height of a map, as a share of its width. */
const shapeOf = ({ west, south, east, north }) => clamp((north - south) / (east - west), 0.4, 1.25);

function wholeView(box) {
  const { west, south, east, north } = box;
  return {
    lat: (south + north) / 2,
    lon: (west + east) / 2,
    span: Math.max(east - west, (north - south) / shapeOf(box)),
  };
}

/** The nearest view that stays in the box. The whole globe wraps round instead. */
function within(box, view) {
  const whole = wholeView(box);
  if (!view) return whole;
  const span = clamp(view.span, whole.span / MOST_ZOOM, whole.span);
  const rise = Math.max(0, box.north - box.south - span * shapeOf(box)) / 2;
  const run = box.east - box.west >= 360 ? 180 : Math.max(0, box.east - box.west - span) / 2;
  return {
    lat: clamp(view.lat, whole.lat - rise, whole.lat + rise),
    lon: whole.lon + clamp(wrap(view.lon - whole.lon), -run, run),
    span,
  };
}

// `x` and `y` below are measured from the map's centre, to the east and south, in map widths.

const placeAt = (view, { x, y }) => ({
  lat: view.lat - y * view.span,
  lon: wrap(view.lon + x * view.span),
});
const spotOf = (view, { lat, lon }) => ({
  x: wrap(lon - view.lon) / view.span,
  y: (view.lat - lat) / view.span,
});
const isSeen = (box, { x, y }) => Math.abs(x) <= 0.5 && Math.abs(y) <= shapeOf(box) / 2;

/** Zoomed in by `factor`, with the place that was at `from` now at `to`. */
function moved(box, view, factor, from = { x: 0, y: 0 }, to = from) {
  const { span } = within(box, { ...view, span: view.span / factor });
  const place = placeAt(view, from);
  return within(box, { lat: place.lat + to.y * span, lon: place.lon - to.x * span, span });
}

/** Round values from `low` to `high`, at least `least` apart, and in steps that divide `whole`. */
function ticks(low, high, least, whole) {
  const step = TICKS_DEG.find((size) => size >= least && (size < 1 || whole % size === 0)) ?? 90;
  const [first, last] = [Math.ceil(low / step - 1e-9), Math.floor(high / step + 1e-9)];
  return Array.from({ length: Math.max(0, last - first + 1) }, (_, i) => (first + i) * step);
}
