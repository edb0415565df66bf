// The menus, slider and buttons, and the leaderboard's rows.

/** `options` are [value, text] or [value, text, disabled]. `groups` holds more, by heading. */
function offer(id, options, chosen, groups = new Map()) {
  const select = byId(id);
  const option = ([value, text, disabled]) => element("option", { value, disabled }, text);
  const made = [
    ...options.map(option),
    ...[...groups].map(([label, own]) => element("optgroup", { label }, ...own.map(option))),
  ];
  const same =
    made.length === select.children.length &&
    made.every((part, i) => part.isEqualNode(select.children[i]));
  if (!same) select.replaceChildren(...made);
  select.value = chosen;
  select.parentElement.hidden = select.length < 2;
}

/** The template wrote these menus' options. */
function showRunMenu(id, name) {
  const select = byId(id);
  select.value = name;
  select.nextElementSibling.textContent = select.selectedOptions[0].text;
  select.parentElement.hidden = data.runs.length < 2;
}

/** Those that a stride gives either run. A run that lacks the chosen one keeps all its points. */
function spacings(sides) {
  const thinned = sides
    .flatMap(({ run }) => run.grids.slice(1))
    .sort((a, b) => a.lattice.latStep - b.lattice.latStep);
  const text = ({ label, stride }) => (sides.length > 1 ? label : `${label} (stride ${stride})`);
  return [["", "All points"], ...new Map(thinned.map((grid) => [spacingOf(grid), text(grid)]))];
}

/** The model layers that the first run with any offers, and the index of the shown one. */
function depthsOf(sides) {
  const { grid, depth } = sides.find((side) => side.grid.depths.length) ?? sides[0];
  const depths = grid.depths.map((own) => own.depth);
  return { depths, at: depth ? depths.indexOf(depth) : depths.length - 1 };
}

function showControls({ sides, keys, key, featured, comparable, difference }) {
  const [{ run, layers }, other] = sides;
  showRunMenu("run", run.name);
  showRunMenu("versus", runNamed(choices.versus)?.name ?? "");

  const modes = [
    ["", "Side by side"],
    ["difference", comparable ? "Difference" : "Difference (needs one task)", !comparable],
  ];
  offer("mode", other ? modes : [], difference ? "difference" : "");

  // With no featured layer, the overview is the answers alone, and stands in their place.
  const choiceOf = (own) => (own === "map" && !featured.length ? "" : own);
  const titles = (some) => some.map((own) => [choiceOf(own), layers[own].title]);
  const experts = keys.filter(isExpert);
  const usual = titles(keys.filter((own) => !isExpert(own)));
  const groups = new Map(experts.length ? [["Where an expert is chosen", titles(experts)]] : []);
  offer("layer", featured.length ? [["", "Overview"], ...usual] : usual, choiceOf(key ?? ""), groups);

  const isThinned = sides.some(({ grid }) => grid.stride > 1);
  offer("spacing", spacings(sides), isThinned ? choices.spacing : "");

  const { depths, at } = depthsOf(sides);
  byId("depth").parentElement.hidden = depths.length < 2;
  Object.assign(byId("depth"), { max: depths.length - 1, value: at });
  byId("depth-value").textContent = byId("depth").ariaValueText = `${depths[at]} of ${depths.at(-1)}`;

  // An earlier layer has one threshold. Hiding this slider would move the other under the pointer.
  const slider = sides.find(({ grid }) => grid.threshold)?.grid.threshold;
  const isFixed = !sides.some(({ grid, depth }) => grid.threshold && !depth);
  const threshold = ((!isFixed && choices.threshold) || USUAL_THRESHOLD).toFixed(2);
  byId("threshold").disabled = isFixed;
  byId("threshold").parentElement.hidden = !slider;
  byId("threshold").value = byId("threshold-value").textContent = threshold;
  byId("threshold-label").textContent = slider?.label;
}

for (const key of ["run", "versus", "mode", "layer", "spacing"]) {
  byId(key).onchange = ({ target }) => choose({ [key]: target.value || null });
}
byId("threshold").oninput = ({ target: { valueAsNumber } }) =>
  choose({ threshold: valueAsNumber === USUAL_THRESHOLD ? null : valueAsNumber }, "threshold");
byId("depth").oninput = ({ target: { valueAsNumber } }) =>
  choose({ depth: depthsOf(scene.sides).depths.slice(0, -1)[valueAsNumber] ?? null }, "depth");
byId("place").oninput = ({ target }) => target.setCustomValidity("");
byId("place").onkeydown = ({ key, target }) => {
  if (key !== "Enter") return;
  const place = parsePlace(target.value);
  if (place) {
    const { grid } = panels[0].map;
    const dot = isDotted(grid) ? pointNear(panels[0], place) : -1;
    return pinAt(panels[0], dot < 0 ? place : placeOf(grid, dot));
  }
  target.setCustomValidity(
    "Give a latitude and then a longitude, such as -33.9, 18.4 or 33.9S 18.4E.",
  );
  target.reportValidity();
};
byId("zoom-in").onclick = () => zoomBy(2);
byId("zoom-out").onclick = () => zoomBy(0.5);
byId("zoom-home").onclick = () => choose({ view: null });
byId("unpin").onclick = () => {
  choose({ pin: null });
  panels[0].canvas.focus({ preventScroll: true });
};
byId("skip").onclick = (event) => {
  event.preventDefault(); // The address holds the view, so it must not change.
  panels[0].canvas.focus({ preventScroll: true });
  panels[0].root.scrollIntoView({ block: "nearest" });
};
// A link to the run that is being compared with swaps the two.
for (const link of all("a[data-runs]")) {
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const [run] = JSON.parse(link.dataset.runs);
    choose(run === choices.versus ? { run, versus: scene.sides[0].run.name } : { run });
    if (link.matches(".entry")) panels[0].root.scrollIntoView({ block: "nearest" });
  };
}
