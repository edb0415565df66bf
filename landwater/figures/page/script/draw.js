// Paints one map on a canvas: cells or dots, then the coast.

const INK = "#1c2430";
const HALO = "#ffffff55"; // Keeps the coast visible on dark cells.
const FEW_KINDS = 12;
const TURNS = [-360, 0, 360]; // What crosses 180° is drawn on both sides.

function colourOf({ kinds, colours, low, high }, value) {
  const place = kinds.length ? value : Math.floor(((value - low) / (high - low)) * colours.length);
  return colours[clamp(place, 0, colours.length - 1)];
}

/** One pixel a cell. Cells with no value are clear. */
const imageOf = remembering(({ grid, layer }) => {
  const image = new ImageData(grid.lattice.lon.length, grid.lattice.lat.length);
  const channels = remembering((hex) =>
    [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)).concat(255),
  );
  cellsOf(grid).forEach((i, cell) => {
    if (i >= 0 && !Number.isNaN(layer.values[i]))
      image.data.set(channels(colourOf(layer.scale, layer.values[i])), 4 * cell);
  });
  const canvas = element("canvas", { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}, new WeakMap());

/** In longitude and latitude. */
const coastOf = remembering(({ coast, box }) => {
  const path = new Path2D();
  if (!data.coasts[coast]) return path;
  const { size, counts, moves } = data.coasts[coast];
  let [x, y, at] = [0, 0, 0];
  for (const count of counts) {
    for (let corner = 0; corner < count; corner++) {
      x += moves[at++];
      y += moves[at++];
      const place = [
        box.west + (x / size[0]) * (box.east - box.west),
        box.north - (y / size[1]) * (box.north - box.south),
      ];
      if (corner) path.lineTo(...place);
      else path.moveTo(...place);
    }
  }
  return path;
});

function hatching(pen, pixel) {
  const size = Math.round(6 * pixel);
  const tile = element("canvas", { width: size, height: size }).getContext("2d");
  tile.fillStyle = "#f6f6f5";
  tile.fillRect(0, 0, size, size);
  tile.fillStyle = "#cfd2d5";
  for (let i = 0; i < size; i++) tile.fillRect(i, size - 1 - i, 1, 1);
  return pen.createPattern(tile.canvas, "repeat");
}

/** Stretches of evenly spaced columns. A stride that does not divide 360° breaks them at 180°. */
function stretches({ lon, lonStep }) {
  const starts = [...lon.keys()].filter(
    (i) => !i || Math.abs(lon[i] - lon[i - 1] - lonStep) > lonStep / 100,
  );
  return starts.map((start, i) => [start, (starts[i + 1] ?? lon.length) - start]);
}

function drawCells(pen, map, { x, y, pixel }) {
  const { lat, lon, latStep, lonStep } = map.grid.lattice;
  const [top, bottom] = [y(lat[0] + latStep / 2), y(lat.at(-1) - latStep / 2)].map(Math.round);
  pen.imageSmoothingEnabled = false;
  pen.fillStyle = hatching(pen, pixel);
  for (const turn of TURNS) {
    for (const [start, count] of stretches(map.grid.lattice)) {
      const west = lon[start] - lonStep / 2 + turn;
      const [left, right] = [x(west), x(west + count * lonStep)].map(Math.round);
      pen.fillRect(left, top, right - left, bottom - top);
      pen.drawImage(
        imageOf(map),
        start,
        0,
        count,
        lat.length,
        left,
        top,
        right - left,
        bottom - top,
      );
    }
  }
}

/** Lines between cells of different kinds, since among many kinds some colours are alike. */
function drawBorders(pen, { grid, layer }, { x, y, pixel, scale }) {
  const [{ lat, lon, latStep, lonStep }, cells] = [grid.lattice, cellsOf(grid)];
  const [width, height] = [lonStep * scale, latStep * scale];
  if (width < 6 * pixel) return;
  const differ = (cell, next) => Math.abs(layer.values[cells[cell]] - layer.values[cells[next]]) > 0;
  pen.fillStyle = "#fff";
  for (const turn of TURNS) {
    for (const cell of cells.keys()) {
      const [row, column] = [Math.floor(cell / lon.length), cell % lon.length];
      const left = Math.round(x(lon[column] + turn) - width / 2);
      const top = Math.round(y(lat[row]) - height / 2);
      if (column && differ(cell, cell - 1)) pen.fillRect(left, top, pixel, height);
      if (row && differ(cell, cell - lon.length)) pen.fillRect(left, top, width, pixel);
    }
  }
}

function drawDots(pen, { grid, layer }, { x, y, pixel }, view, zoom) {
  const { width, height } = pen.canvas;
  const room = (zoom * width) / pixel / Math.sqrt(grid.lat.length);
  const radius = pixel * clamp(room / 6, 1, 6);
  pen.lineWidth = 0.6 * pixel;
  pen.strokeStyle = INK;
  layer.values.forEach((value, i) => {
    const { lat, lon } = placeOf(grid.asked || grid, i);
    const [across, down] = [x(view.lon + wrap(lon - view.lon)), y(lat)];
    if (across < -radius || across > width + radius || down < -radius || down > height + radius)
      return;
    pen.fillStyle = Number.isNaN(value) ? "#d0d3d6" : colourOf(layer.scale, value);
    pen.beginPath();
    pen.arc(across, down, radius, 0, 2 * Math.PI);
    pen.fill();
    if (radius > 2 * pixel && !Number.isNaN(value)) pen.stroke();
  });
}

function drawCoast(pen, run, { x, y, pixel, scale }, zoom) {
  const width = (pixel * clamp((zoom * pen.canvas.width) / pixel / 1400, 0.45, 1)) / scale;
  for (const turn of TURNS) {
    if (x(run.box.west + turn) >= pen.canvas.width || x(run.box.east + turn) <= 0) continue;
    pen.setTransform(scale, 0, 0, -scale, x(turn), y(0));
    for (const [strokeStyle, lineWidth] of [
      [HALO, 3 * width],
      [INK, width],
    ]) {
      Object.assign(pen, { strokeStyle, lineWidth, lineJoin: "bevel" }).stroke(coastOf(run));
    }
  }
  pen.resetTransform();
}

function drawMap(canvas, map, box, view) {
  const pixel = devicePixelRatio;
  const width = (canvas.width = Math.round(canvas.clientWidth * pixel));
  const height = (canvas.height = Math.round(width * shapeOf(box)));
  const [pen, scale, zoom] = [
    canvas.getContext("2d"),
    width / view.span,
    wholeView(box).span / view.span,
  ];
  const x = (lon) => width / 2 + (lon - view.lon) * scale;
  const y = (lat) => height / 2 - (lat - view.lat) * scale;
  const frame = { x, y, pixel, scale };
  if (!isDotted(map.grid)) drawCells(pen, map, frame);
  if (!isDotted(map.grid) && map.layer.scale.kinds.length > FEW_KINDS) drawBorders(pen, map, frame);
  drawCoast(pen, map.run, frame, zoom);
  if (isDotted(map.grid)) drawDots(pen, map, frame, view, zoom);
}
