// The controls and the map. Text from runs only ever goes through textContent.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
for (const { columns } of data.runs) {
  for (const name in columns) columns[name] = new Float64Array(bytes(columns[name]).buffer);
}
const short = (value) => value.toLocaleString("en", { maximumFractionDigits: 3 });
const current = () => data.runs[byId("run").selectedIndex];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function colourOf({ low, high, colours }, value) {
  const place = Math.floor(((value - low) / (high - low)) * colours.length);
  return colours[Math.max(0, Math.min(colours.length - 1, place))];
}

function drawMap(run, scale, values) {
  const { width, height } = byId("map");
  const pen = byId("map").getContext("2d");
  const { lat, lon } = run.columns;
  const [across, down] = run.reach;
  const x = (degrees) => Math.round(((degrees + 180) / 360) * width);
  const y = (degrees) => Math.round(((90 - degrees) / 180) * height);
  pen.clearRect(0, 0, width, height);
  for (const i of lat.keys()) {
    if (Number.isNaN(values[i])) continue;
    const [left, right] = [x(lon[i] - across), x(lon[i] + across)];
    const [top, bottom] = [y(lat[i] + down), y(lat[i] - down)];
    const wrapped = left < 0 ? [width] : right > width ? [-width] : [];
    pen.fillStyle = colourOf(scale, values[i]);
    for (const shift of [0, ...wrapped]) {
      pen.fillRect(left + shift, top, right - left || 1, bottom - top || 1);
    }
  }
}

function drawLegend(scale) {
  const swatch = (background, className = "") =>
    element("i", { className, style: `background: ${background}` });
  const ramp = swatch(`linear-gradient(to right, ${scale.colours})`, "ramp");
  const kinds = scale.kinds.map((kind, i) => element("span", {}, swatch(colourOf(scale, i)), kind));
  byId("legend").replaceChildren(
    ...(kinds.length
      ? kinds
      : [scale.label, element("span", {}, short(scale.low), ramp, short(scale.high))]),
  );
}

function update() {
  const [run, view] = [current(), byId("view").value];
  drawMap(run, run.scales[view], run.columns[view]);
  drawLegend(run.scales[view]);
  byId("point").textContent = "Point at the map, or tap it, for a point's values.";
}

/** Keeps the choice if it is still on offer. */
function offer(select, options) {
  const chosen = select.value;
  select.replaceChildren(...options.map(([text, value]) => new Option(text, value, false, value === chosen)));
}

function chooseRun() {
  const index = byId("run").selectedIndex;
  const run = data.runs[index];
  offer(byId("view"), Object.keys(run.scales).map((name) => [name, name]));
  byId("coastline").hidden = !run.coastline;
  if (run.coastline) byId("coastline").src = run.coastline;
  for (const part of document.querySelectorAll("[data-run]")) part.hidden = part.dataset.run != index;
}

function describe({ columns, scales }, i) {
  const angle = (value, signs) => `${Math.abs(value)}°${signs[Number(value < 0)]}`;
  const values = Object.entries(scales).map(
    ([name, { kinds }]) => `${name} ${kinds[columns[name][i]] ?? short(columns[name][i])}`,
  );
  return `${angle(columns.lat[i], "NS")}, ${angle(columns.lon[i], "EW")}: ${values.join("; ")}`;
}

function pointAt(event) {
  const state = current();
  const box = byId("map").getBoundingClientRect();
  const lon = ((event.clientX - box.left) / box.width) * 360 - 180;
  const lat = 90 - ((event.clientY - box.top) / box.height) * 180;
  const [across, down] = state.reach;
  const c = state.columns;
  const found = c.lat.findLastIndex(
    (_, i) => Math.abs(c.lat[i] - lat) <= down && Math.abs(((c.lon[i] - lon + 540) % 360) - 180) <= across,
  );
  byId("point").textContent = found < 0 ? "No point here." : describe(state, found);
}

byId("run").addEventListener("input", chooseRun);
byId("controls").addEventListener("input", update);
byId("map").addEventListener("pointermove", pointAt);
byId("map").addEventListener("pointerdown", pointAt);
chooseRun();
update();
