// Drawing the cells, on the screen or in a figure.

const INK = "#1c2733";
const MAP_MARGIN = 16;

/** @param {Embedding} embedding */
function extentOf({ x, y }) {
  return { x: Math.max(1, ...x), y: Math.max(1, ...y) };
}

/** The place of the embedding in the middle of a picture that shows all of it. @param {Place} extent @returns {Camera} */
function wholeView(extent) {
  return { x: extent.x / 2, y: extent.y / 2, zoom: 1 };
}

/** Pixels for a unit of the embedding. As in scanpy it is stretched to the frame, though only so far. @param {Place} extent @param {Size} size @param {Camera} camera */
function scaleOf(extent, { width, height }, { zoom }) {
  const x = Math.max(width - 2 * MAP_MARGIN, 1) / extent.x;
  const y = Math.max(height - 2 * MAP_MARGIN, 1) / extent.y;
  return { x: zoom * Math.min(x, 1.3 * y), y: zoom * Math.min(y, 1.3 * x) };
}

/** @param {Embedding} embedding @param {Size} size @param {Camera} camera @returns {Place[]} */
function placesOf(embedding, size, camera) {
  const scale = scaleOf(extentOf(embedding), size, camera);
  return embedding.x.map((x, point) => ({
    x: size.width / 2 + (x - camera.x) * scale.x,
    y: size.height / 2 - (embedding.y[point] - camera.y) * scale.y,
  }));
}

/** @param {CanvasRenderingContext2D} pen @param {Place[]} places @param {Paint} paint @param {number} magnification */
function drawPoints(pen, places, paint, magnification) {
  const radius = clamp(140 / Math.sqrt(places.length), 1.5, 4) * magnification;
  const layers = places.map((_, point) => paint.layer(point));
  for (const point of [...places.keys()].sort((first, second) => layers[first] - layers[second])) {
    pen.fillStyle = paint.colour(point);
    pen.beginPath();
    pen.arc(places[point].x, places[point].y, radius, 0, 2 * Math.PI);
    pen.fill();
  }
}

/**
 * Where the colours are the clusters' own, each label is framed in its cells' colour.
 * @param {CanvasRenderingContext2D} pen @param {Label[]} labels @param {Paint} paint @param {string | null} chosenText
 */
function drawLabels(pen, labels, paint, chosenText) {
  Object.assign(pen, {
    font: LABEL_FONT,
    textAlign: "center",
    textBaseline: "middle",
    strokeStyle: INK,
    lineWidth: 0.7,
  });
  for (const label of labels) {
    const edge = edgeOf(label);
    pen.beginPath();
    pen.moveTo(label.anchor.x, label.anchor.y);
    pen.lineTo(edge.x, edge.y);
    pen.stroke();
  }
  const isFramed = isColouredByClusters();
  for (const { x, y, half, text, point } of labels) {
    pen.fillStyle = text === chosenText ? INK : "#ffffffd8";
    Object.assign(pen, {
      strokeStyle: isFramed ? paint.colour(point).slice(0, "#rrggbb".length) : NO_VALUE,
      lineWidth: 1,
    });
    pen.beginPath();
    pen.roundRect(x - half, y - LABEL_HEIGHT / 2, 2 * half, LABEL_HEIGHT, 4);
    pen.fill();
    pen.stroke();
    pen.fillStyle = text === chosenText ? "#fff" : INK;
    pen.fillText(text, x, y + 1);
  }
}

/** What a cluster is called where one label stands for all of a name, or of a lineage. @param {number} position */
function groupOf(position) {
  if (isDiscarded(position)) return "Discarded";
  return (colouring === "lineages" && lineageOf(position)) || nameOf(position) || clusters[position].label;
}
