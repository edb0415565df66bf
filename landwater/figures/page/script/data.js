// Unpacks what packing.py packed, and finds points in it. These files share one scope.

const MILLION = 1e6; // Points' coordinates are whole millionths of a degree.
const TYPED = { Float32Array, Int32Array, Uint8Array };

function bytesOf(base64) {
  const letters = atob(base64);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return bytes;
}

async function unpack(base64) {
  const stream = new Blob([bytesOf(base64)]).stream().pipeThrough(new DecompressionStream("gzip"));
  return JSON.parse(await new Response(stream).text(), (_, value) =>
    value?.typed ? new TYPED[value.typed](bytesOf(value.bytes).buffer) : value,
  );
}

const data = await unpack(document.getElementById("data").textContent);

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
/** A longitude, or a difference of two, from -180 up to 180. */
const wrap = (lon) => lon - 360 * Math.floor((lon + 180) / 360);
const placeOf = ({ lat, lon }, i) => ({ lat: lat[i] / MILLION, lon: lon[i] / MILLION });
const keyOf = ({ lat, lon }, i) => `${lat[i]},${lon[i]}`;

function remembering(make, made = new Map()) {
  return (key) => (made.has(key) ? made : made.set(key, make(key))).get(key);
}

/** The index at which `cost` is least, or -1 if it is never within `most`. */
function cheapest(count, cost, most = Number.MAX_VALUE) {
  let found = -1;
  for (let i = 0; i < count; i++) {
    const own = cost(i);
    if (own <= most) [found, most] = [i, own];
  }
  return found;
}

const rowAt = ({ lat, latStep }, y) =>
  cheapest(lat.length, (i) => Math.abs(lat[i] - y), latStep / 2);
const columnAt = ({ lon, lonStep }, x) =>
  cheapest(lon.length, (i) => Math.abs(wrap(lon[i] - x)), lonStep / 2);

/** The point in each cell of a grid's lattice, row by row, or -1. */
const cellsOf = remembering(({ lattice, lat, lon }) => {
  const row = remembering((y) => rowAt(lattice, y / MILLION));
  const column = remembering((x) => columnAt(lattice, x / MILLION));
  const cells = new Int32Array(lattice.lat.length * lattice.lon.length).fill(-1);
  for (const i of lat.keys()) cells[row(lat[i]) * lattice.lon.length + column(lon[i])] = i;
  return cells;
});

/** Points on no grid, and a thin sample of a fine one, are drawn as dots. */
function isDotted(grid) {
  const { lattice } = grid;
  return !lattice || (lattice.lon.length > 180 && grid.lat.length < cellsOf(grid).length / 20);
}

/** The point whose cell holds a place, or the nearest dot within `reach` degrees. Else -1. */
function pointAt(grid, place, reach = 1 / MILLION) {
  if (isDotted(grid)) {
    const { lat, lon } = grid;
    const away = (i) =>
      Math.hypot(lat[i] / MILLION - place.lat, wrap(lon[i] / MILLION - place.lon));
    return cheapest(lat.length, away, reach);
  }
  const [row, column] = [rowAt(grid.lattice, place.lat), columnAt(grid.lattice, place.lon)];
  return row < 0 || column < 0 ? -1 : cellsOf(grid)[row * grid.lattice.lon.length + column];
}
