// The embedding on the screen: moving over it, and pointing at it.

const MOST_ZOOM = 30;
/** In pixels, how near a cell the pointer must be. */
const REACH = 20;
const LONGEST_LABEL = 28;

/** @param {Embedding} embedding */
function startMap(embedding) {
  const canvas = byId("map", HTMLCanvasElement);
  const labelled = byId("labelled", HTMLInputElement);
  const extent = extentOf(embedding);
  const camera = wholeView(extent);
  const size = () => ({ width: canvas.clientWidth, height: canvas.clientHeight });
  let paint = paintOf(embedding, highlighted());
  /** What is drawn now. It is worked out again only if the view or the names have changed. */
  let layout = { of: "", places: /** @type {Place[]} */ ([]), placed: /** @type {Label[]} */ ([]), unplaced: 0 };

  function draw() {
    const pen = canvas.getContext("2d");
    if (!pen || !canvas.clientWidth) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    const texts = positions.map(labelOnMap);
    const of = JSON.stringify([size(), camera, labelled.checked && texts]);
    if (of !== layout.of) {
      const places = placesOf(embedding, size(), camera);
      const ofPoints = embedding.clusters.map((position) => texts[position]);
      const labels = labelled.checked ? placeLabels(pen, size(), places, ofPoints) : { placed: [], unplaced: 0 };
      layout = { of, places, ...labels };
    }
    drawPoints(pen, layout.places, paint, camera.zoom ** 0.4);
    drawLabels(pen, layout.placed, paint, texts[chosen]);
    canvas.classList.toggle("zoomed", camera.zoom > 1);
    byId("map-caption", HTMLElement).textContent = captionOf(embedding, layout.unplaced);
  }

  function repaint() {
    paint = paintOf(embedding, highlighted());
    fill(byId("legend", HTMLElement), ...legendOf(paint.key));
    draw();
  }

  /** @param {Place} by in pixels */
  function pan(by) {
    const scale = scaleOf(extent, size(), camera);
    camera.x = clamp(camera.x - by.x / scale.x, 0, extent.x);
    camera.y = clamp(camera.y + by.y / scale.y, 0, extent.y);
  }

  /** Zoom, keeping a place still that is so many pixels from the middle. @param {number} factor @param {Place} still */
  function zoom(factor, still = { x: 0, y: 0 }) {
    pan({ x: -still.x, y: -still.y });
    camera.zoom = clamp(camera.zoom * factor, 1, MOST_ZOOM);
    pan(still);
    if (camera.zoom === 1) Object.assign(camera, wholeView(extent));
    draw();
  }

  /** A label stands for its own cells, whatever lies beneath it. @param {MouseEvent} event */
  function pointAt({ offsetX, offsetY }) {
    const label = layout.placed.find((each) => isOn(each, { x: offsetX, y: offsetY }));
    if (label) return label.point;
    const distances = layout.places.map(({ x, y }) => Math.hypot(x - offsetX, y - offsetY));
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
    if (camera.zoom === 1) return;
    pan(by);
    draw();
  });
  canvas.addEventListener("pointerleave", () => byId("hover", HTMLElement).toggleAttribute("hidden", true));
  canvas.addEventListener("click", (event) => {
    const point = dragged < 5 ? pointAt(event) : null;
    if (point !== null) choose(embedding.clusters[point]);
  });
  canvas.addEventListener("wheel", (event) => {
    // Where the page itself scrolls, the wheel is the page's.
    if (document.documentElement.scrollHeight > innerHeight + 1 && !event.ctrlKey) return;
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

/** @param {number} position */
function labelOnMap(position) {
  const textOf = ["names", "lineages"].includes(colouring) ? groupOf : titleOf;
  const whole = textOf(position);
  const shortened = (/** @type {string} */ text) => `${text.slice(0, 14)}…${text.slice(-13)}`;
  // Two that would look alike when shortened would share a label.
  const isAmbiguous = () =>
    positions.map(textOf).some((other) => other !== whole && shortened(other) === shortened(whole));
  return whole.length > LONGEST_LABEL && !isAmbiguous() ? shortened(whole) : whole;
}

/** @param {Key | null} key @returns {Child[]} */
function legendOf(key) {
  if (!key?.scale)
    return (key?.swatches ?? []).map(({ text, colour }) => make("span", { className: "entry" }, swatch(colour), text));
  const bar = make("span", { className: "scale" });
  bar.style.background = `linear-gradient(to right, ${SHADES.join(", ")})`;
  return [make("b", {}, key.title), ` ${key.scale.lowest}`, bar, key.scale.highest, aside(key.scale.meaning)];
}

/** @param {Embedding} embedding @param {number} unlabelled */
function captionOf({ name, x, genes }, unlabelled) {
  const sentences = [
    `${counted(x.length)} cells in ${name}. Zoom in, and drag to move.`,
    /pca/i.test(name) && "This is only a PCA, in which different clusters can lie on top of each other.",
    !genes && "This report cannot draw genes on the cells.",
    unlabelled > 0 && `Zoom in for ${several(unlabelled, "more label")}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}
