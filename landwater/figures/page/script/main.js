// Keeps the page in step with the choices.

const panels = [];
let choices = {};
let scene = null;

const currentView = () => within(scene.box, choices.view);
const all = (selector) => document.querySelectorAll(selector);

/** `options` are [value, text] or [value, text, disabled]. */
function offer(id, options, chosen) {
  const select = byId(id);
  const made = options.map(([value, text, disabled]) => element("option", { value, disabled }, text));
  const same = made.length === select.length && made.every((option, i) => option.isEqualNode(select[i]));
  if (!same) select.replaceChildren(...made);
  select.value = chosen;
  select.parentElement.hidden = options.length < 2;
}

function showControls({ sides, keys, key, comparable, difference }) {
  const [{ run, grid, layers }, other] = sides;
  const names = data.runs.map(({ name }) => [name, name]);
  offer("run", names, run.name);
  offer("versus", [["", "Nothing"], ...names.filter(([name]) => name !== run.name)], other?.run.name ?? "");
  const modes = [["", "Side by side"], ["difference", comparable ? "Difference" : "Difference (needs one task)", !comparable]];
  offer("mode", other ? modes : [], difference ? "difference" : "");
  offer("layer", keys.map((name) => [name, layers[name].title]), key);
  const spacing = (own) => (own.stride > 1 ? [spacingOf(own), `${own.label} (stride ${own.stride})`] : ["", `${own.label} (all points)`]);
  offer("spacing", run.grids.map(spacing), spacing(grid)[0]);
  const slider = sides.find((side) => side.grid.threshold)?.grid.threshold;
  byId("threshold").parentElement.hidden = !slider;
  byId("threshold").value = byId("threshold-value").textContent = (choices.threshold ?? USUAL_THRESHOLD).toFixed(2);
  byId("threshold-label").textContent = slider?.label;
}

function figuresOf({ run, grid, scores }) {
  const tiles = grid.figures.map(({ key, label, meaning, main }) => {
    const [value, interval] = scores[key];
    const figure = element("dd", {}, element("b", {}, value), element("small", {}, interval || "\u00a0"));
    figure.dataset.key = key;
    return element("div", { className: main ? "main" : "", title: meaning }, element("dt", {}, label), figure);
  });
  const about = element("p", { className: "about" }, element("b", {}, run.name), ` · ${grid.summary}`);
  return element("div", {}, about, element("dl", {}, ...tiles));
}

/** The parts that the template wrote for every run, stride and leaderboard. */
function showSections({ sides }) {
  const { run } = sides[0];
  for (const part of all("[data-run]")) {
    const side = sides.find((own) => own.run === data.runs[part.dataset.run]);
    part.hidden = !side || Number(part.dataset.stride ?? side.grid.stride) !== side.grid.stride;
    const note = part.querySelector("[data-moved]");
    if (note) note.hidden = !side?.grid.threshold || choices.threshold === null;
  }
  for (const part of all("[data-board]")) part.hidden = Number(part.dataset.board) !== run.board;
  for (const link of all("a.entry")) link.ariaCurrent = link.dataset.name === run.name ? "true" : null;
  all("[data-list]")[run.board].open = true;
  document.title = `${run.name} · landwater report`;
}

function showScene() {
  const { sides, maps, box, warnings } = scene;
  showControls(scene);
  showSections(scene);
  byId("warnings").replaceChildren(...warnings.map((text) => element("p", { className: "warning" }, text)));
  byId("figures").replaceChildren(...sides.map(figuresOf));
  byId("explorer").classList.toggle("paired", sides.length > 1);
  byId("figures").style = `--columns: ${sides.length}`;
  byId("panels").style = `--columns: ${Math.min(2, maps.length)}; --shape: ${shapeOf(box)}`;
  while (panels.length > maps.length) panels.pop().root.remove();
  while (panels.length < maps.length) {
    panels.push(newPanel());
    listenTo(panels.at(-1));
    byId("panels").append(panels.at(-1).root);
  }
  panels.forEach((panel, i) => fillPanel(panel, maps[i], sides.length > 1));
}

function showPin() {
  const { pin } = choices;
  byId("point").classList.toggle("pinned", Boolean(pin));
  byId("unpin").hidden = !pin;
  byId("readings").replaceChildren(...(pin ? readingsAt(scene, pin) : []));
}

function drawPanels() {
  const view = currentView();
  byId("panels").classList.toggle("zoomed", view.span < wholeView(scene.box).span);
  for (const panel of panels) drawPanel(panel, scene.box, view, choices.pin);
}

function show(wanted) {
  const changed = Object.keys(wanted).filter((key) => wanted[key] !== choices[key]);
  choices = wanted;
  if (changed.some((key) => key !== "view" && key !== "pin")) {
    scene = sceneOf(choices);
    showScene();
  }
  if (changed.some((key) => key !== "view")) showPin();
  drawPanels();
}

function choose(changes, gesture = null) {
  const before = choices;
  show({ ...choices, ...changes });
  writeAddress(before, choices, gesture);
}

/** Choosing the run that is being compared with swaps the two. */
function openRun(run) {
  choose(run === choices.versus ? { run, versus: scene.sides[0].run.name } : { run });
}

byId("run").onchange = ({ target }) => openRun(target.value);
for (const key of ["versus", "mode", "layer", "spacing"]) {
  byId(key).onchange = ({ target }) => choose({ [key]: target.value || null });
}
byId("threshold").oninput = ({ target: { valueAsNumber } }) =>
  choose({ threshold: valueAsNumber === USUAL_THRESHOLD ? null : valueAsNumber }, "threshold");
byId("place").oninput = ({ target }) => target.setCustomValidity("");
byId("place").onkeydown = ({ key, target }) => {
  if (key !== "Enter") return;
  const place = parsePlace(target.value);
  if (place) return pinAt(place);
  target.setCustomValidity("Give a latitude and then a longitude, such as -33.9, 18.4 or 33.9S 18.4E.");
  target.reportValidity();
};
byId("zoom-in").onclick = () => zoomBy(2);
byId("zoom-out").onclick = () => zoomBy(0.5);
byId("zoom-home").onclick = () => choose({ view: null });
byId("unpin").onclick = () => {
  choose({ pin: null });
  panels[0].canvas.focus({ preventScroll: true });
};
for (const link of all("a.entry")) {
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openRun(link.dataset.name);
    panels[0].root.scrollIntoView({ block: "nearest" });
  };
}

for (const list of all("[data-list]")) list.open = false;
byId("explorer").hidden = false;
show(readAddress());
onAddress(show);
new ResizeObserver(drawPanels).observe(byId("panels"));
