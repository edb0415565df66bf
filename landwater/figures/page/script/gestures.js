// The mouse, fingers and keys on a map.

const TAP_PX = 6; // A press that moves further is a drag.
const REACH_PX = 16; // How near a dot must be.
const READINGS_PX = 150; // How much of a pin's readings is brought into the window.
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOMS = { "+": 2, "=": 2, "-": 0.5, _: 0.5 };

function moveView(...how) {
  choose({ view: moved(scene.box, currentView(), ...how) }, "view");
}

/** About the pin, if it is in sight. */
function zoomBy(factor) {
  const spot = choices.pin && spotOf(currentView(), choices.pin);
  moveView(factor, spot && isSeen(scene.box, spot) ? spot : undefined);
}

function pointNear({ map, canvas }, place) {
  return pointAt(map.grid, place, (REACH_PX * currentView().span) / canvas.clientWidth);
}

/** Brings the place into the map, and the map and the start of its readings into the window. */
function pinAt(panel, pin, gesture) {
  const [view, top] = [currentView(), () => panel.canvas.getBoundingClientRect().top];
  const [seen, before] = [isSeen(scene.box, spotOf(view, pin)), top()];
  pinnedPanel = panel;
  byId("side").scrollTop = 0;
  choose(seen ? { pin } : { pin, view: within(scene.box, { ...view, ...pin }) }, gesture);
  scrollBy(0, top() - before); // Readings that were above this map have moved below it.
  const mark = panel.marks.querySelector(".pin")?.getBoundingClientRect();
  if (!mark) return; // The place is outside a region's map.
  const readings = byId("point").getBoundingClientRect();
  const bottom = Math.max(mark.bottom, Math.min(readings.bottom, readings.top + READINGS_PX));
  scrollBy(0, Math.min(mark.top - 12, Math.max(0, bottom + 12 - innerHeight)));
}

function onKey(event, panel) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const [{ key }, { grid }] = [event, panel.map];
  if (ARROWS[key] && event.shiftKey) {
    moveView(1, { x: ARROWS[key][0] / 6, y: -ARROWS[key][1] / 6 }, { x: 0, y: 0 });
  } else if (ARROWS[key] && choices.pin) {
    const own = pointAt(grid, choices.pin);
    const next = pointToward(grid, own < 0 ? choices.pin : placeOf(grid, own), ...ARROWS[key]);
    if (next >= 0) pinAt(panel, placeOf(grid, next), "pin");
  } else if (ARROWS[key] || key === "Enter") {
    pinAt(panel, choices.pin ?? placeOf(grid, nearestPoint(grid, currentView())), "pin");
  } else if (ZOOMS[key]) zoomBy(ZOOMS[key]);
  else if (key === "0") choose({ view: null });
  else if (key === "Escape") choose({ pin: null });
  else return;
  event.preventDefault();
}

/** The middle of one or two pointers, and how far apart they are. */
function grip(pointers) {
  const [a, b = a] = pointers.values();
  return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, gap: Math.hypot(a.x - b.x, a.y - b.y) || 1 };
}

function listenTo(panel) {
  const { canvas } = panel;
  const pointers = new Map();
  let dragged = false;

  function spotOfEvent({ clientX, clientY }) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    return { x: (clientX - left) / width - 0.5, y: (clientY - top - height / 2) / width };
  }

  const pointUnder = (spot) => pointNear(panel, placeAt(currentView(), spot));
  const on = (type, listener) => canvas.addEventListener(type, listener, { passive: false });
  on("keydown", (event) => onKey(event, panel));
  on("pointerdown", (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, spotOfEvent(event));
    dragged = pointers.size > 1;
    panel.tip.hidden = true;
  });
  on("pointermove", (event) => {
    const [spot, last] = [spotOfEvent(event), pointers.get(event.pointerId)];
    if (!last) return showTip(panel, pointUnder(spot), spot, shapeOf(scene.box));
    dragged ||= Math.hypot(spot.x - last.x, spot.y - last.y) * canvas.clientWidth > TAP_PX;
    if (!dragged) return;
    const from = grip(pointers);
    const to = grip(pointers.set(event.pointerId, spot));
    moveView(to.gap / from.gap, from, to);
  });
  on("pointerup", (event) => {
    if (!pointers.delete(event.pointerId) || dragged) return;
    const spot = spotOfEvent(event);
    const [i, { lat, lon }] = [pointUnder(spot), placeAt(currentView(), spot)];
    const place = { lat: Number(clamp(lat, -90, 90).toFixed(2)), lon: Number(lon.toFixed(2)) };
    pinAt(panel, i < 0 ? place : placeOf(panel.map.grid, i));
  });
  on("pointercancel", (event) => pointers.delete(event.pointerId));
  on("pointerleave", () => (panel.tip.hidden = true));
  on("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // A trackpad's pinch comes with Ctrl.
    event.preventDefault();
    panel.tip.hidden = true;
    moveView(2 ** (-clamp(event.deltaY, -30, 30) / 60), spotOfEvent(event));
  });
}
