// The embedding: drawing it, moving over it, and pointing at it.

const MAP_MARGIN = 16;
const MOST_ZOOM = 30;
/** In pixels, how near a cell the pointer must be. */
const REACH = 20;

/** @param {Embedding} embedding */
function startMap(embedding) {
  const canvas = byId("map", HTMLCanvasElement);
  const labelled = byId("labelled", HTMLInputElement);
  const points = [...embedding.x.keys()];
  const extent = { x: Math.max(1, ...embedding.x), y: Math.max(1, ...embedding.y) };
  const centres = centralPoints(embedding);
  /** The place of the embedding in the middle of the canvas. */
  const camera = { x: extent.x / 2, y: extent.y / 2, zoom: 1 };
  let paint = paintOf(embedding);
  let inOrder = points;

  /** Pixels for a unit of the embedding. As in scanpy it is stretched to the frame, though only so far. */
  function scale() {
    const x = Math.max(canvas.clientWidth - 2 * MAP_MARGIN, 1) / extent.x;
    const y = Math.max(canvas.clientHeight - 2 * MAP_MARGIN, 1) / extent.y;
    return { x: camera.zoom * Math.min(x, 1.3 * y), y: camera.zoom * Math.min(y, 1.3 * x) };
  }

  /** @returns {(point: number) => Place} */
  function placing() {
    const { x, y } = scale();
    const middle = { x: canvas.clientWidth / 2, y: canvas.clientHeight / 2 };
    return (point) => ({
      x: middle.x + (embedding.x[point] - camera.x) * x,
      y: middle.y - (embedding.y[point] - camera.y) * y,
    });
  }

  function draw() {
    const pen = canvas.getContext("2d");
    if (!pen) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    const place = placing();
    const radius = clamp(140 / Math.sqrt(points.length), 1.5, 4) * camera.zoom ** 0.4;
    for (const point of inOrder) {
      const { x, y } = place(point);
      pen.fillStyle = paint.colour(point);
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.fill();
    }
    const placed = new Map([...centres].map(([position, point]) => [position, place(point)]));
    const unlabelled = labelled.checked ? drawLabels(pen, placed) : 0;
    byId("map-caption", HTMLElement).textContent = captionOf(embedding, unlabelled);
  }

  function repaint() {
    paint = paintOf(embedding);
    const layers = points.map(paint.layer);
    inOrder = points.toSorted((first, second) => layers[first] - layers[second]);
    fill(byId("legend", HTMLElement), ...paint.legend);
    draw();
  }

  /** @param {Place} by in pixels */
  function pan(by) {
    camera.x = clamp(camera.x - by.x / scale().x, 0, extent.x);
    camera.y = clamp(camera.y + by.y / scale().y, 0, extent.y);
  }

  /** Zoom, keeping a place still that is so many pixels from the middle. @param {number} factor @param {Place} still */
  function zoom(factor, still = { x: 0, y: 0 }) {
    pan({ x: -still.x, y: -still.y });
    camera.zoom = clamp(camera.zoom * factor, 1, MOST_ZOOM);
    pan(still);
    if (camera.zoom === 1) Object.assign(camera, { x: extent.x / 2, y: extent.y / 2 });
    draw();
  }

  /** @param {MouseEvent} event */
  function pointAt({ offsetX, offsetY }) {
    const distances = points.map(placing()).map(({ x, y }) => Math.hypot(x - offsetX, y - offsetY));
    const least = Math.min(...distances);
    return least <= REACH ? distances.indexOf(least) : null;
  }

  /** @param {MouseEvent} event */
  function hover(event) {
    const tip = byId("hover", HTMLElement);
    const point = pointAt(event);
    tip.hidden = point === null;
    if (point === null) return;
    const position = embedding.clusters[point];
    fill(
      tip,
      make("b", {}, titleOf(position)),
      aside(several(clusters[position].cells, "cell")),
      paint.describe(point),
    );
    tip.style.left = `${clamp(event.offsetX + 14, 0, canvas.clientWidth - tip.offsetWidth)}px`;
    tip.style.top = `${clamp(event.offsetY + 14, 0, canvas.clientHeight - tip.offsetHeight)}px`;
  }

  let dragged = 0;
  let last = { x: 0, y: 0 };
  canvas.addEventListener("pointerdown", (event) => {
    dragged = 0;
    last = { x: event.clientX, y: event.clientY };
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!event.buttons) return hover(event);
    const by = { x: event.clientX - last.x, y: event.clientY - last.y };
    last = { x: event.clientX, y: event.clientY };
    dragged += Math.hypot(by.x, by.y);
    pan(by);
    draw();
  });
  canvas.addEventListener("pointerleave", () => byId("hover", HTMLElement).toggleAttribute("hidden", true));
  canvas.addEventListener("click", (event) => {
    const point = dragged < 5 ? pointAt(event) : null;
    if (point !== null) choose(embedding.clusters[point]);
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const still = { x: event.offsetX - canvas.clientWidth / 2, y: event.offsetY - canvas.clientHeight / 2 };
    zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 300), still);
  });
  for (const [id, factor] of Object.entries({ "zoom-in": 1.6, "zoom-out": 1 / 1.6, "zoom-all": 0 })) {
    byId(id, HTMLElement).addEventListener("click", () => zoom(factor));
  }
  labelled.addEventListener("change", draw);
  const enlarge = byId("enlarge", HTMLElement);
  enlarge.addEventListener("click", () => {
    enlarge.ariaPressed = String(document.body.classList.toggle("wide-map"));
  });
  on(["chosen", "edited", "colouring"], repaint);
  new ResizeObserver(draw).observe(canvas);
}

/** Each cluster's point nearest its median, which may itself lie between two islands. @param {Embedding} embedding */
function centralPoints({ x, y, clusters: ofPoints }) {
  /** @type {Map<number, number[]>} */
  const members = new Map();
  for (const [point, position] of ofPoints.entries()) {
    if (!members.get(position)?.push(point)) members.set(position, [point]);
  }
  const central = (/** @type {number[]} */ own) => {
    const middle = { x: median(own.map((point) => x[point])), y: median(own.map((point) => y[point])) };
    const distances = own.map((point) => Math.hypot(x[point] - middle.x, y[point] - middle.y));
    return own[distances.indexOf(Math.min(...distances))];
  };
  return new Map([...members].map(([position, own]) => [position, central(own)]));
}

/** @param {number[]} values */
function median(values) {
  return values.toSorted((first, second) => first - second)[values.length >> 1];
}

/** @param {Embedding} embedding @param {number} unlabelled */
function captionOf({ name, x, tiles }, unlabelled) {
  const sentences = [
    `${counted(x.length)} cells in ${name}. Scroll to zoom, and drag to move.`,
    /pca/i.test(name) && "This is only a PCA, in which different clusters can lie on top of each other.",
    !tiles && "This report cannot draw genes on the cells.",
    unlabelled > 0 && `Zoom in for ${several(unlabelled, "more label")}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}
