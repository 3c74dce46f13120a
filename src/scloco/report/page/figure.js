// The whole embedding as a figure, to save or to print. No cluster is marked in it.

/** In the units of its text. It is saved with three pixels for each, which is 25 cm at 300 dots an inch. */
const FIGURE_SIZE = { width: 1000, height: 800 };
const FIGURE_PIXELS = 3;
/** Its labels are this much larger than the screen's, so that they can be read in one column of a page. */
const FIGURE_TEXT = 1.5;
const KEY_ROW = 20;

/** @param {Embedding} embedding */
function startFigure(embedding) {
  byId("save-figure", HTMLElement).addEventListener("click", () => {
    const canvas = make("canvas");
    const unplaced = drawFigure(canvas, embedding);
    const proposals = positions.filter((position) => nameOf(position) && !entries[position].isDecided);
    canvas.toBlob((picture) => {
      if (!picture) return announce("The browser could not make the figure.");
      const remarks = [
        `Saved ${download("figure", "png", picture)} among your downloads.`,
        proposals.length > 0 && `The names of ${labelsOf(proposals)} in it are only proposals.`,
        unplaced > 0 && `It had no room for ${several(unplaced, "label")}.`,
      ];
      announce(remarks.filter(Boolean).join(" "));
    });
  });
  addEventListener("beforeprint", () => drawFigure(byId("printed-map", HTMLCanvasElement), embedding));
}

/** Return how many labels had no room. @param {HTMLCanvasElement} canvas @param {Embedding} embedding */
function drawFigure(canvas, embedding) {
  const pen = canvas.getContext("2d");
  if (!pen) return 0;
  const texts = embedding.clusters.map(groupOf);
  const textSize = new Set(texts).size > 30 ? 1.2 : FIGURE_TEXT;
  const size = { width: FIGURE_SIZE.width / textSize, height: FIGURE_SIZE.height / textSize };
  const paint = paintOf(embedding, new Set(positions));
  const isLabelled = byId("labelled", HTMLInputElement).checked;
  const places = placesOf(embedding, size, wholeView(extentOf(embedding)));
  const { placed, unplaced } = isLabelled ? placeLabels(pen, size, places, texts) : { placed: [], unplaced: 0 };
  // Names need no key if each colour has its label.
  const isLabelOfEach = colouring !== "clusters" || new Set(texts).size === new Set(embedding.clusters).size;
  const key =
    isColouredByClusters() && isLabelled && !unplaced && isLabelOfEach ? null : (paint.key ?? keyOfClusters());
  const swatches = placeSwatches(pen, key?.swatches ?? [], size.width);
  const keyHeight = key ? (swatches.at(-1)?.y ?? KEY_ROW) + KEY_ROW : 0;

  canvas.width = FIGURE_SIZE.width * FIGURE_PIXELS;
  canvas.height = (size.height + keyHeight) * textSize * FIGURE_PIXELS;
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.scale(textSize * FIGURE_PIXELS, textSize * FIGURE_PIXELS);
  drawPoints(pen, places, paint, 1.1 / textSize);
  drawLabels(pen, placed, paint, null);
  pen.translate(0, size.height);
  if (key) drawKey(pen, key, swatches);
  return unplaced;
}

/** @returns {Key} */
function keyOfClusters() {
  const kept = positions.filter((position) => !isDiscarded(position));
  return { title: "Cluster", swatches: kept.map((each) => ({ text: titleOf(each), colour: clusters[each].colour })) };
}

/** Set a key's entries in rows, below its title. @param {CanvasRenderingContext2D} pen @param {Swatch[]} swatches @param {number} width */
function placeSwatches(pen, swatches, width) {
  pen.font = LABEL_FONT;
  const next = { x: MAP_MARGIN, y: 1.5 * KEY_ROW };
  return swatches.map((each) => {
    const length = pen.measureText(each.text).width + 30;
    if (next.x + length > width) Object.assign(next, { x: MAP_MARGIN, y: next.y + KEY_ROW });
    next.x += length;
    return { ...each, x: next.x - length, y: next.y };
  });
}

/** @param {CanvasRenderingContext2D} pen @param {Key} key @param {(Swatch & Place)[]} swatches */
function drawKey(pen, { title, scale }, swatches) {
  const write = (/** @type {string} */ text, /** @type {number} */ x, /** @type {number} */ y) => {
    pen.fillStyle = INK;
    pen.fillText(text, x, y);
  };
  Object.assign(pen, { font: `bold ${LABEL_FONT}`, textAlign: "left", textBaseline: "middle" });
  write(title, MAP_MARGIN, KEY_ROW / 2);
  pen.font = LABEL_FONT;
  for (const { text, colour, x, y } of swatches) {
    pen.fillStyle = colour;
    pen.fillRect(x, y - 5, 10, 10);
    write(text, x + 14, y);
  }
  if (!scale) return;
  const y = 1.4 * KEY_ROW;
  const start = MAP_MARGIN + pen.measureText(scale.lowest).width + 6;
  for (const [shade, colour] of SHADES.entries()) {
    pen.fillStyle = colour;
    pen.fillRect(start + 4 * shade, y - 5, 4.5, 10);
  }
  write(scale.lowest, MAP_MARGIN, y);
  write(`${scale.highest}      ${scale.meaning}`, start + 4 * SHADE_COUNT + 6, y);
}
