// The embedding.

/** Draw the points, and let a click choose the nearest one's cluster. @param {number[][]} points */
function startMap(points) {
  const canvas = byId("map", HTMLCanvasElement);
  const along = (/** @type {number[]} */ own, /** @type {number} */ axis) => own.filter((_, at) => at % 2 === axis);
  const extent = [0, 1].map((axis) => Math.max(1, ...points.map((own) => Math.max(...along(own, axis)))));
  const centres = points.map((own) => [0, 1].map((axis) => median(along(own, axis))));

  /** From the embedding to the canvas. Wide screens may stretch it a little. @param {number} x @param {number} y */
  function place(x, y) {
    const margin = 10;
    const height = canvas.clientHeight - 2 * margin;
    const width = Math.min(canvas.clientWidth - 2 * margin, (1.5 * height * extent[0]) / extent[1]);
    return [(canvas.clientWidth - width) / 2 + (x / extent[0]) * width, margin + (1 - y / extent[1]) * height];
  }

  function draw() {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    if (!pen) return;
    pen.scale(devicePixelRatio, devicePixelRatio);
    const others = [...points.keys()].filter((position) => position !== chosen);
    const [left, top] = place(0, extent[1]);
    const [right, bottom] = place(extent[0], 0);
    const radius = points.flat().length > 6000 ? 1.2 : 1.9;
    for (const position of [...others, chosen]) {
      const own = points[position];
      pen.fillStyle = clusters[position].colour;
      pen.globalAlpha = position === chosen ? 1 : 0.45;
      pen.beginPath();
      for (let at = 0; at < own.length; at += 2) {
        const x = left + (own[at] / extent[0]) * (right - left);
        const y = bottom + (own[at + 1] / extent[1]) * (top - bottom);
        pen.moveTo(x + radius, y);
        pen.arc(x, y, radius, 0, 2 * Math.PI);
      }
      if (position === chosen) pen.stroke();
      pen.fill();
    }
    pen.globalAlpha = 1;
    drawLabels(pen, [chosen, ...others]);
  }

  /** Label the clusters that there is room for. @param {CanvasRenderingContext2D} pen @param {number[]} positions */
  function drawLabels(pen, positions) {
    /** @type {number[][]} */
    const taken = [];
    pen.textAlign = "center";
    pen.textBaseline = "middle";
    pen.strokeStyle = "#ffffffcc";
    pen.lineWidth = 2.5;
    pen.lineJoin = "round";
    for (const position of positions.filter((each) => points[each].length)) {
      const [x, middle] = place(centres[position][0], centres[position][1]);
      // The chosen cluster's label stands clear of its cells.
      const y = position !== chosen ? middle : middle + (middle > 40 ? -30 : 30);
      const text = position === chosen ? titleOf(position) : clusters[position].label;
      pen.font = `${position === chosen ? "bold 13px" : "11px"} system-ui, sans-serif`;
      const half = pen.measureText(text).width / 2 + 4;
      const covers = (/** @type {number[]} */ box) => Math.abs(box[0] - x) < box[2] + half && Math.abs(box[1] - y) < 18;
      if (taken.some(covers)) continue;
      taken.push([x, y, half]);
      pen.fillStyle = "#1c2733";
      if (position === chosen) {
        taken.push([x, middle, 12]);
        pen.fillRect(x - 0.75, y, 1.5, middle - y);
        pen.fillRect(x - half, y - 9, 2 * half, 18);
        pen.fillStyle = "#fff";
      } else {
        pen.strokeText(text, x, y + 1);
      }
      pen.fillText(text, x, y + 1);
    }
  }

  canvas.addEventListener("click", (event) => {
    let nearest = { distance: 30, position: chosen };
    for (const [position, own] of points.entries()) {
      for (let at = 0; at < own.length; at += 2) {
        const [x, y] = place(own[at], own[at + 1]);
        const distance = Math.hypot(x - event.offsetX, y - event.offsetY);
        if (distance < nearest.distance) nearest = { distance, position };
      }
    }
    choose(nearest.position);
  });
  changes.addEventListener("chosen", draw);
  changes.addEventListener("edited", draw);
  new ResizeObserver(draw).observe(canvas);
}

/** @param {number[]} values */
function median(values) {
  return values.toSorted((first, second) => first - second)[values.length >> 1];
}
