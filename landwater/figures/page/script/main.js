// Keeps the page in step with the choices.

const panels = [];
let choices = {};
let scene = null;
let pinnedPanel = null; // The one in which the pin was last set.

const currentView = () => within(scene.box, choices.view);

function figuresOf({ run, grid, scores, depth }) {
  const tiles = grid.figures.map(({ key, label, meaning, main }) => {
    const [value, interval] = scores[key];
    const figure = element("dd", {}, element("b", {}, value), element("small", {}, interval));
    figure.dataset.key = key;
    return element(
      "div",
      { className: main ? "main" : "minor", title: meaning },
      element("dt", {}, label),
      figure,
    );
  });
  const about = element(
    "p",
    { className: "about" },
    element("b", {}, run.name),
    `${depth ? ` at layer ${depth}` : ""} · ${grid.summary}`,
  );
  return element("div", {}, about, element("dl", {}, ...tiles));
}

/** The parts that the template wrote for every run, stride and leaderboard. */
function showSections({ sides }) {
  const { run } = sides[0];
  for (const part of all("[data-run]")) {
    const side = sides.find((own) => own.run === data.runs[part.dataset.run]);
    part.hidden = !side || Number(part.dataset.stride ?? side.grid.stride) !== side.grid.stride;
    const note = part.querySelector("[data-moved]");
    if (note) note.hidden = !side?.grid.threshold || choices.threshold === null || Boolean(side.depth);
    const earlier = part.querySelector("[data-earlier]");
    if (earlier) earlier.hidden = !side?.depth;
  }
  for (const part of all("[data-runs]")) {
    const isOpen = JSON.parse(part.dataset.runs).includes(run.name);
    if (part.href) part.ariaCurrent = isOpen ? "true" : null;
    else part.hidden = !isOpen;
  }
  document.title = `${run.name} · landwater report`;
}

function showScene() {
  const { sides, maps, box, warnings } = scene;
  showControls(scene);
  showSections(scene);
  byId("warnings").replaceChildren(
    ...warnings.map((text) => element("p", { className: "warning" }, text)),
  );
  byId("figures").replaceChildren(...sides.map(figuresOf));
  byId("figures").style = `--columns: ${sides.length}`;
  byId("panels").style = `--columns: ${Math.min(2, maps.length)}; --shape: ${shapeOf(box)}`;
  while (panels.length > maps.length) panels.pop().root.remove();
  while (panels.length < maps.length) {
    panels.push(newPanel());
    listenTo(panels.at(-1));
    if (panels[1]) panels.at(-2).root.after(panels.at(-1).root);
    else byId("panels").append(panels[0].root);
  }
  byId("side").prepend(byId("point")); // So that it splits no row of maps.
  panels.forEach((panel, i) => fillPanel(panel, maps[i], sides.length > 1));
}

/** The pin's readings go beside the maps, or where there is no room, under the one pinned. */
function placeReadings() {
  const [point, side] = [byId("point"), byId("side")];
  const top = ({ root }) => root.offsetTop;
  const pinned = panels.includes(pinnedPanel) ? pinnedPanel : panels[0];
  const { root } = panels.findLast((panel) => top(panel) === top(pinned));
  if (side.offsetLeft > byId("explorer").offsetLeft) {
    if (point.parentElement !== side) side.prepend(point);
  } else if (root.nextElementSibling !== point) root.after(point);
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
  placeReadings();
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

byId("explorer").hidden = false;
show(readAddress());
onAddress(show);
if (location.hash && byId("panels").offsetTop > scrollY + innerHeight)
  byId("explorer").scrollIntoView();
// Their width follows the window, and the scroll bar when that comes or goes.
new ResizeObserver(drawPanels).observe(byId("tools"));
