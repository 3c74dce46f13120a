// The clusters' labels on the map, moved aside where they would cover each other.

const LABEL_HEIGHT = 15;
const LONGEST_LABEL = 28;
/** Where a label may go, as steps from its cluster's centre, the nearest first. */
const LABEL_OFFSETS = [0, 14, 26, 40, 56, 74, 94, 116].flatMap((distance) => {
  const count = Math.max(1, Math.round(distance / 2.5));
  const angles = Array.from({ length: count }, (_, step) => Math.PI * (0.5 + (2 * step) / count));
  return angles.map((angle) => ({ x: distance * Math.cos(angle), y: distance * Math.sin(angle) }));
});

/**
 * Draw the labels that there is room for, the chosen cluster's first. Return how many in view had none.
 * @param {CanvasRenderingContext2D} pen
 * @param {Map<number, Place>} centres
 */
function drawLabels(pen, centres) {
  const { clientWidth: width, clientHeight: height } = pen.canvas;
  const inView = [...centres].filter(([, { x, y }]) => x >= 0 && x <= width && y >= 0 && y <= height);
  inView.sort(([first], [second]) => Number(second === chosen) - Number(first === chosen));
  // In a crowd, a label far from its cluster would only hide others' cells.
  const isCrowded = inView.length > 80;
  const offsets = isCrowded ? LABEL_OFFSETS.slice(0, 7) : LABEL_OFFSETS;
  // A label would hide all the cells of a small cluster.
  const keptClear = isCrowded ? [] : inView.map(([, centre]) => centre);
  /** @type {(Place & { half: number, text: string, position: number, centre: Place })[]} */
  const placed = [];
  for (const [position, centre] of inView) {
    const whole = position === chosen || inView.length <= 20 ? titleOf(position) : clusters[position].label;
    const text = whole.length > LONGEST_LABEL ? `${whole.slice(0, 14)}…${whole.slice(-13)}` : whole;
    pen.font = fontOf(position);
    const half = pen.measureText(text).width / 2 + 3;
    const isFree = (/** @type {Place} */ { x, y }) =>
      x >= half &&
      x <= width - half &&
      Math.abs(y - height / 2) <= (height - LABEL_HEIGHT) / 2 &&
      keptClear.every((other) => Math.abs(other.x - x) >= half + 5 || Math.abs(other.y - y) >= LABEL_HEIGHT - 2) &&
      placed.every((other) => Math.abs(other.x - x) >= other.half + half || Math.abs(other.y - y) >= LABEL_HEIGHT);
    const spot = offsets.map(({ x, y }) => ({ x: centre.x + x, y: centre.y + y })).find(isFree);
    if (spot) placed.push({ ...spot, half, text, position, centre });
  }

  Object.assign(pen, { textAlign: "center", textBaseline: "middle", strokeStyle: "#566270", lineWidth: 0.8 });
  for (const { x, y, half, centre } of placed) {
    pen.beginPath();
    pen.moveTo(centre.x, centre.y);
    pen.lineTo(clamp(centre.x, x - half, x + half), clamp(centre.y, y - LABEL_HEIGHT / 2, y + LABEL_HEIGHT / 2));
    pen.stroke();
  }
  for (const { x, y, half, text, position } of placed) {
    pen.fillStyle = position === chosen ? "#1c2733" : "#ffffffc8";
    pen.beginPath();
    pen.roundRect(x - half, y - LABEL_HEIGHT / 2, 2 * half, LABEL_HEIGHT, 4);
    pen.fill();
    Object.assign(pen, { font: fontOf(position), fillStyle: position === chosen ? "#fff" : "#1c2733" });
    pen.fillText(text, x, y + 1);
  }
  return inView.length - placed.length;
}

/** @param {number} position */
function fontOf(position) {
  return `${position === chosen ? "bold 12px" : "11px"} system-ui, sans-serif`;
}

/** @param {number} value @param {number} least @param {number} most */
function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}
