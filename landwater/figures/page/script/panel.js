// One map with its title, axes, pin and legend.

function newPanel() {
  const canvas = element("canvas", { tabIndex: 0, role: "application" });
  canvas.setAttribute("aria-describedby", "help");
  const [title, caption] = [element("h3", {}), element("figcaption", {})];
  const marks = element("div", { className: "marks", ariaHidden: "true" });
  const tip = element("div", { className: "tip", hidden: true });
  const frame = element("div", { className: "frame" }, canvas, marks, tip);
  const legend = element("div", { className: "legend" });
  const heading = element("div", { className: "heading" }, title, legend);
  const root = element("figure", { className: "panel" }, heading, frame, caption);
  return { root, title, legend, canvas, marks, tip, caption, map: null };
}

function fillPanel(panel, map, isNamed) {
  const { layer, name } = (panel.map = map);
  panel.title.replaceChildren(layer.title, isNamed ? element("span", {}, ` · ${name}`) : "");
  panel.canvas.ariaLabel = `Map: ${layer.title}, ${name}`;
  panel.legend.replaceChildren(...legendOf(map));
  panel.caption.textContent = layer.meaning === `${layer.scale.label}.` ? "" : layer.meaning;
}

function axisLabels(view, shape, widthPx) {
  const [across, down, perPx] = [view.span / 2, (view.span * shape) / 2, view.span / widthPx];
  const label = (className, style, text) => element("span", { className, style }, text);
  const lons = ticks(view.lon - across, view.lon + across, 50 * perPx, 180).map((lon) =>
    label("lon", `left: ${50 + (50 * (lon - view.lon)) / across}%`, angle(lon, "EW")),
  );
  const lats = ticks(
    Math.max(-90, view.lat - down),
    Math.min(90, view.lat + down),
    32 * perPx,
    90,
  ).map((lat) => label("lat", `top: ${50 - (50 * (lat - view.lat)) / down}%`, angle(lat, "NS")));
  return [...lons, ...lats];
}

function drawPanel({ canvas, marks, map }, box, view, pin) {
  drawMap(canvas, map, box, view);
  marks.replaceChildren(...axisLabels(view, shapeOf(box), canvas.clientWidth));
  if (!pin) return;
  const { grid } = map;
  const nearest = pointAt(grid, pin) < 0 && placeOf(grid, nearestPoint(grid, pin));
  for (const [className, place] of Object.entries({ pin, nearest })) {
    const spot = place && spotOf(view, place);
    if (!spot || !isSeen(box, spot)) continue;
    const style = `left: ${50 + 100 * spot.x}%; top: ${50 + (100 * spot.y) / shapeOf(box)}%`;
    marks.append(element("span", { className, style }));
  }
}

/** Beside the pointer, on the side with more room. */
function showTip({ tip, map: { grid, layer } }, i, { x, y }, shape) {
  tip.hidden = i < 0;
  if (i < 0) return;
  tip.textContent = `${placeText(placeOf(grid, i))}: ${valueText(layer.scale, layer.values[i])}`;
  const shift = x > 0 ? "calc(-100% - 10px)" : "10px";
  tip.style = `left: ${50 + 100 * x}%; top: ${50 + (100 * y) / shape}%; transform: translate(${shift}, -130%)`;
}
