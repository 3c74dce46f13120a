// The labels on the embedding. Each stands on its own cells or beside them, and covers no other label.

const LABEL_HEIGHT = 15;
const LABEL_FONT = "11px system-ui, sans-serif";
/** In pixels, the side of the squares by which labels know whose cells they cover. */
const SQUARE = 8;
/** How many pixels further a label goes, so that it does not wholly cover other clusters' cells or its own, so that its
 * line does not run over others' cells all the way, and so that no line runs through a label. */
const DETOURS = { foreign: 600, own: 40, overCells: 80, crossing: 150 };
/** A label with no better place than this would mislead, and is left out. */
const LONGEST_DETOUR = 180;
/** Where a label may go, as steps from its cells, the nearest first. */
const LABEL_OFFSETS = [0, 14, 26, 40, 56, 74, 94, 116, 140, 170].flatMap((distance) => {
  const count = Math.max(1, Math.round(distance / 3));
  const angles = Array.from({ length: count }, (_, step) => Math.PI * (0.5 + (2 * step) / count));
  return angles.map((angle) => ({ distance, x: distance * Math.cos(angle), y: distance * Math.sin(angle) }));
});

/**
 * Find the labels' places. One that has no room is left out of `placed`.
 * @param {CanvasRenderingContext2D} pen
 * @param {Size} size
 * @param {Place[]} places of the points
 * @param {string[]} texts of the points. Those with one text share a label.
 */
function placeLabels(pen, size, places, texts) {
  const isInView = (/** @type {Place} */ { x, y }) => x >= 0 && x < size.width && y >= 0 && y < size.height;
  const inView = [...places.keys()].filter((point) => isInView(places[point]));
  const ownerAt = owners(size, inView, places, texts);
  /** @type {Map<string, number[]>} */
  const members = new Map();
  for (const point of inView) if (!members.get(texts[point])?.push(point)) members.set(texts[point], [point]);
  const wanted = [...members].map(([text, points]) => {
    const point = anchorOf(text, points, places, ownerAt);
    return { text, point, anchor: places[point], count: points.length };
  });
  // A small cluster has the fewest places to stand.
  wanted.sort((first, second) => first.count - second.count);

  // In a crowd, a label far from its cluster would only hide others' cells.
  const offsets = LABEL_OFFSETS.filter(({ distance }) => wanted.length <= 80 || distance <= 26);
  /** @type {Label[]} */
  const placed = [];
  pen.font = LABEL_FONT;
  for (const { text, point, anchor } of wanted) {
    const half = pen.measureText(text).width / 2 + 4;
    const covers = (/** @type {Place} */ spot, /** @type {Place} */ { x, y }) =>
      Math.abs(x - spot.x) < half + 4 && Math.abs(y - spot.y) < LABEL_HEIGHT / 2 + 4;
    const isWide = spanOf(members.get(text) ?? [], places) > 2.5 * LABEL_HEIGHT;
    /** @type {Label | null} */
    let best = null;
    let leastCost = LONGEST_DETOUR;
    for (const offset of offsets) {
      if (offset.distance >= leastCost) break;
      const spot = {
        x: clamp(anchor.x + offset.x, half, size.width - half),
        y: clamp(anchor.y + offset.y, LABEL_HEIGHT / 2, size.height - LABEL_HEIGHT / 2),
      };
      const meets = (/** @type {Label} */ other) =>
        Math.abs(other.x - spot.x) < other.half + half + 2 && Math.abs(other.y - spot.y) < LABEL_HEIGHT + 2;
      // It must hide neither where another label points, nor all of its own cells.
      const hides = (/** @type {{ anchor: Place }} */ other) =>
        covers(spot, other.anchor) && !(isWide && other.anchor === anchor);
      if (placed.some(meets) || (wanted.length <= 80 && wanted.some(hides))) continue;
      const label = { text, point, anchor, half, ...spot };
      const cost = offset.distance + detourOf(label, placed, ownerAt);
      if (cost < leastCost) [best, leastCost] = [label, cost];
    }
    if (best) placed.push(best);
  }
  return { placed, unplaced: wanted.length - placed.length };
}

/**
 * Return a function that gives the text which most points of a square have.
 * @param {Size} size @param {number[]} points @param {Place[]} places @param {string[]} texts
 */
function owners({ width }, points, places, texts) {
  const perRow = Math.ceil(width / SQUARE) + 8;
  const squareOf = (/** @type {number} */ x, /** @type {number} */ y) =>
    Math.floor(y / SQUARE) * perRow + Math.floor(x / SQUARE);
  // Boyer and Moore's vote finds a majority in one pass.
  /** @type {Map<number, { text: string, lead: number }>} */
  const votes = new Map();
  for (const point of points) {
    const square = squareOf(places[point].x, places[point].y);
    const vote = votes.get(square);
    if (!vote?.lead) votes.set(square, { text: texts[point], lead: 1 });
    else vote.lead += vote.text === texts[point] ? 1 : -1;
  }
  return (/** @type {number} */ x, /** @type {number} */ y) => votes.get(squareOf(x, y))?.text;
}

/**
 * The point around which its own kind is thickest. The middle of a cluster may lie between islands, or among others.
 * @param {string} text @param {number[]} points @param {Place[]} places @param {OwnerAt} ownerAt
 */
function anchorOf(text, points, places, ownerAt) {
  const some = points.slice(0, 150);
  const middle = { x: median(some.map((point) => places[point].x)), y: median(some.map((point) => places[point].y)) };
  const merits = some.map((point) => {
    const { x, y } = places[point];
    let merit = -Math.hypot(x - middle.x, y - middle.y) / 20;
    for (let across = -2; across <= 2; across++) {
      for (let down = -2; down <= 2; down++) {
        const owner = ownerAt(x + across * SQUARE, y + down * SQUARE);
        if (owner !== undefined) merit += owner === text ? 1 : -1;
      }
    }
    return merit;
  });
  return some[merits.indexOf(Math.max(...merits))];
}

/** How high the middle four fifths of some points stand. @param {number[]} points @param {Place[]} places */
function spanOf(points, places) {
  const heights = points
    .slice(0, 150)
    .map((point) => places[point].y)
    .sort((first, second) => first - second);
  return heights[Math.floor(0.9 * heights.length)] - heights[Math.floor(0.1 * heights.length)];
}

/** How bad a place is, in pixels of distance. @param {Label} label @param {Label[]} placed @param {OwnerAt} ownerAt */
function detourOf(label, placed, ownerAt) {
  const beneath = [];
  for (let x = label.x - label.half; x <= label.x + label.half; x += SQUARE) {
    for (const y of [label.y - SQUARE, label.y, label.y + SQUARE]) beneath.push(ownerAt(x, y));
  }
  const line = alongLine(label);
  const isForeign = (/** @type {string | undefined} */ owner) => owner !== undefined && owner !== label.text;
  const crossed = placed.filter(
    (other) =>
      line.some((place) => isOn(other, place)) ||
      (isNear(label, other) && alongLine(other).some((place) => isOn(label, place))),
  );
  return (
    (DETOURS.foreign * beneath.filter(isForeign).length) / beneath.length +
    (DETOURS.own * beneath.filter((owner) => owner === label.text).length) / beneath.length +
    (DETOURS.overCells * line.filter(({ x, y }) => isForeign(ownerAt(x, y))).length) / Math.max(line.length, 1) +
    DETOURS.crossing * crossed.length
  );
}

/** Whether a label lies within the reach of another's line. @param {Label} label @param {Label} other */
function isNear(label, other) {
  const reach = Math.abs(other.y - other.anchor.y) + LABEL_HEIGHT;
  return Math.abs(label.y - other.anchor.y) <= reach;
}

/** Where a label's line meets its box. @param {Label} label */
function edgeOf({ x, y, half, anchor }) {
  return { x: clamp(anchor.x, x - half, x + half), y: clamp(anchor.y, y - LABEL_HEIGHT / 2, y + LABEL_HEIGHT / 2) };
}

/** Places along a label's line, a square apart. @param {Label} label @returns {Place[]} */
function alongLine(label) {
  const [from, to] = [label.anchor, edgeOf(label)];
  const count = Math.floor(Math.hypot(to.x - from.x, to.y - from.y) / SQUARE);
  const places = [];
  for (let step = 1; step <= count; step++) {
    places.push({ x: from.x + ((to.x - from.x) * step) / count, y: from.y + ((to.y - from.y) * step) / count });
  }
  return places;
}

/** @param {Label} label @param {Place} place */
function isOn(label, { x, y }) {
  return Math.abs(label.x - x) <= label.half && Math.abs(label.y - y) <= LABEL_HEIGHT / 2;
}

/** @param {number[]} values */
function median(values) {
  return values.toSorted((first, second) => first - second)[values.length >> 1];
}

/** @param {number} value @param {number} least @param {number} most */
function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}
