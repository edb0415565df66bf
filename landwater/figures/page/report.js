// The controls and the map. Text from runs only ever goes through textContent.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
for (const { columns, places } of data.runs) {
  for (const name in columns) columns[name] = new Float64Array(bytes(columns[name]).buffer);
  for (const stride in places) places[stride] = bytes(places[stride]);
}

const whole = (value) => (Math.round(value) + 0).toLocaleString("en");
const metres = (value) => `${whole(value)} m`;
const percent = (value) => `${(100 * value).toFixed(1)}%`;
const ratio = (value) => value.toFixed(3);
const SCORES = {
  auc_weighted: ["AUC, by area", ratio],
  accuracy_weighted: ["Accuracy, by area", percent],
  floor_weighted: ["Always Water", percent],
  accuracy: ["Accuracy, plain", percent],
  says_land: ["Says Land", percent],
  "errors.coast.rate": ["Coast wrong", percent],
  "errors.interior.rate": ["Interior wrong", percent],
  skill: ["Skill", ratio],
  mae_m: ["MAE", metres],
  mae_mean_m: ["Always the mean", metres],
  mae_weighted_m: ["MAE, by area", metres],
  bias_m: ["Bias", metres],
  points: ["Points", whole],
};

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function current() {
  const run = data.runs[byId("run").selectedIndex];
  const stride = Number(byId("stride").value) || 1;
  const places = run.places[stride];
  const threshold = Number(byId("threshold").value);
  return { run, stride, places, threshold, says: saysLand(run, threshold) };
}

/** Each view is a colour scale and the value of a point on it. */
function views({ run, places, says }) {
  const { columns: c, scales } = run;
  if (!run.isLand) {
    return {
      Heights: [scales.height, (i) => c.elevation_m[i]],
      Truth: [scales.height, (i) => c.truth_m[i]],
      Errors: [scales.errors, (i) => c.elevation_m[i] - c.truth_m[i]],
      ...(scales.doubt && { Uncertainty: [scales.doubt, (i) => c.width_m[i]] }),
    };
  }
  const twoWay = { ...scales.probability, kinds: ["Water", "Land"] };
  const errorKind = (i) => { // As error_kinds in layers.py.
    if (says(i) === c.land[i]) return c.land[i];
    return says(i) === 0.5 ? 6 : 2 + 2 * c.land[i] + Number(places[i] !== COAST);
  };
  return {
    Probability: [scales.probability, (i) => c.p_land[i]],
    Answers: [twoWay, says],
    Truth: [twoWay, (i) => c.land[i]],
    Errors: [scales.errors, errorKind],
  };
}

function colourOf({ low, high, colours }, value) {
  const place = Math.floor(((value - low) / (high - low)) * colours.length);
  return colours[Math.max(0, Math.min(colours.length - 1, place))];
}

/** Half the width and height of a point's cell, in degrees. */
function reach({ run: { lattice }, stride }) {
  return lattice ? [(lattice.lon_step * stride) / 2, (lattice.lat_step * stride) / 2] : [1, 1];
}

function drawMap(state, points, scale, value) {
  const { width, height } = byId("map");
  const pen = byId("map").getContext("2d");
  const { lat, lon } = state.run.columns;
  const [across, down] = reach(state);
  const x = (degrees) => Math.round(((degrees + 180) / 360) * width);
  const y = (degrees) => Math.round(((90 - degrees) / 180) * height);
  pen.clearRect(0, 0, width, height);
  for (const i of points) {
    const [left, right] = [x(lon[i] - across), x(lon[i] + across)];
    const [top, bottom] = [y(lat[i] + down), y(lat[i] - down)];
    const wrapped = left < 0 ? [width] : right > width ? [-width] : [];
    pen.fillStyle = colourOf(scale, value(i));
    for (const shift of [0, ...wrapped]) {
      pen.fillRect(left + shift, top, right - left || 1, bottom - top || 1);
    }
  }
}

function drawLegend(scale, readout) {
  const swatch = (background, className = "") =>
    element("i", { className, style: `background: ${background}` });
  const ramp = swatch(`linear-gradient(to right, ${scale.colours})`, "ramp");
  const kinds = scale.kinds.map((kind, i) => element("span", {}, swatch(colourOf(scale, i)), kind));
  byId("legend").replaceChildren(
    ...(kinds.length
      ? kinds.slice(0, readout === "votes" ? undefined : 6)
      : [scale.label, element("span", {}, whole(scale.low), ramp, whole(scale.high))]),
  );
}

function showScores(found) {
  const tiles = Object.entries(found).map(([key, value]) => {
    const [label, form] = SCORES[key];
    const figure = element("dd", {}, Number.isFinite(value) ? form(value) : "n/a");
    Object.assign(figure.dataset, { key, value });
    return element("div", {}, element("dt", {}, label), figure);
  });
  byId("scores").replaceChildren(...tiles);
}

function update() {
  const state = current();
  const { run, places, threshold } = state;
  const points = [...places.keys()].filter((i) => places[i]);
  const [scale, value] = views(state)[byId("view").value];
  drawMap(state, points, scale, value);
  drawLegend(scale, run.readout);
  showScores(run.isLand ? landScores(run, points, places, threshold) : heightScores(run, points));
  byId("threshold-value").textContent = threshold.toFixed(2);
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
  const step = (stride) => (run.lattice ? `${+(run.lattice.lat_step * stride).toFixed(4)}°` : "No grid");
  offer(byId("stride"), Object.keys(run.places).map((k) => [k > 1 ? `${step(k)} (stride ${k})` : step(k), k]));
  offer(byId("view"), Object.keys(views(current())).map((name) => [name, name]));
  byId("threshold-control").hidden = byId("coastline").hidden = !run.isLand;
  if (run.isLand) byId("coastline").src = data.coastlines[run.truth];
  for (const part of document.querySelectorAll("[data-run]")) part.hidden = part.dataset.run != index;
}

function describe({ run, places, says }, i) {
  const c = run.columns;
  const angle = (value, signs) => `${Math.abs(value)}°${signs[Number(value < 0)]}`;
  const where = `${angle(c.lat[i], "NS")}, ${angle(c.lon[i], "EW")}`;
  if (!run.isLand) {
    const range = c.width_m ? `, 80% range ${metres(c.width_m[i])} wide` : "";
    return `${where}: says ${metres(c.elevation_m[i])}${range}; truth ${metres(c.truth_m[i])}`;
  }
  const answer = ["Water", "a tie", "Land"][2 * says(i)];
  const truth = (c.land[i] ? "land" : "water") + (places[i] === COAST ? ", coast" : "");
  return `${where}: P(Land) ${ratio(c.p_land[i])}, log-odds ${ratio(c.log_odds[i])}; says ${answer}; truth ${truth}`;
}

function pointAt(event) {
  const state = current();
  const box = byId("map").getBoundingClientRect();
  const lon = ((event.clientX - box.left) / box.width) * 360 - 180;
  const lat = 90 - ((event.clientY - box.top) / box.height) * 180;
  const [across, down] = reach(state);
  const c = state.run.columns;
  const found = state.places.findLastIndex(
    (place, i) =>
      place && Math.abs(c.lat[i] - lat) <= down && Math.abs(((c.lon[i] - lon + 540) % 360) - 180) <= across,
  );
  byId("point").textContent = found < 0 ? "No point here." : describe(state, found);
}

byId("run").addEventListener("input", chooseRun);
byId("controls").addEventListener("input", update);
byId("map").addEventListener("pointermove", pointAt);
byId("map").addEventListener("pointerdown", pointAt);
chooseRun();
update();
