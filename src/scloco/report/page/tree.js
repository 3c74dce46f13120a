// The tree. Each row of the list holds its own slice, so the two stay together at any height and across pages.

const TREE_WIDTH = 112;
const TREE_FONT = "italic 10px system-ui, sans-serif";
const SVG = "http://www.w3.org/2000/svg";

/** Return a slice for each leaf. */
function treeSlices() {
  const nodes = report.nodes;
  const leaves = [...nodes.keys()].filter((node) => nodes[node].is_leaf);
  const { ends, genes } = branchEnds(nodes);

  // In rows from the top. A node comes before its two children.
  const heights = nodes.map(({ is_leaf }, node) => (is_leaf ? leaves.indexOf(node) + 0.5 : 0));
  const below = nodes.map(({ is_leaf }, node) => (is_leaf ? [leaves.indexOf(node)] : []));
  for (let node = nodes.length - 1; node > 0; node--) {
    heights[nodes[node].parent] += heights[node] / 2;
    below[nodes[node].parent].unshift(...below[node]);
  }

  const slices = leaves.map(() => document.createElementNS(SVG, "svg"));
  const groups = nodes.map(({ parent, verdict, is_leaf, name }, node) => {
    if (parent < 0) return [];
    const [left, right] = [ends[parent], is_leaf ? TREE_WIDTH : ends[node]];
    const [top, bottom] = [heights[node], heights[parent]].sort((first, second) => first - second);
    const rows = positions.slice(Math.floor(top), Math.floor(bottom) + 1);
    return rows.map((row) => {
      const within = (/** @type {number} */ height) => `${100 * clamp(height - row, 0, 1)}%`;
      const group = addShape(slices[row], "g", { class: verdict ?? "", "data-node": name });
      const y = within(heights[node]);
      const hasNode = row === Math.floor(heights[node]);
      addLine(group, { x1: left, x2: left, y1: within(top), y2: within(bottom) });
      if (hasNode) addLine(group, { x1: left, x2: right, y1: y, y2: y });
      if (hasNode && genes[node]) addShape(group, "text", { x: right - 2, y, dy: -3 }).append(genes[node]);
      addShape(group, "title", {}).append(name);
      group.addEventListener("click", (event) => {
        event.stopPropagation();
        choose(below[node].includes(chosen) ? chosen : below[node][0], is_leaf ? [] : below[node]);
        if (!is_leaf) showView("cluster");
      });
      return group;
    });
  });

  on(["chosen"], () => {
    const picked = new Set([chosen, ...branch]);
    for (const [node, own] of groups.entries()) {
      const isPicked = below[node].every((leaf) => picked.has(leaf));
      for (const group of own) group.classList.toggle("picked", isPicked);
    }
  });
  return slices;
}

/** How far right each branch ends, and the gene on it. A gene is there whole or not at all. @param {TreeNode[]} nodes */
function branchEnds(nodes) {
  const levelsBelow = nodes.map(() => 0);
  for (let node = nodes.length - 1; node > 0; node--) {
    const { parent } = nodes[node];
    levelsBelow[parent] = Math.max(levelsBelow[parent], levelsBelow[node] + 1);
  }
  const step = Math.min((0.6 * TREE_WIDTH) / levelsBelow[0], 7);
  const pen = Object.assign(make("canvas").getContext("2d") ?? {}, { font: TREE_FONT });
  const ends = nodes.map(() => 1);
  const genes = nodes.map(({ name, is_leaf, parent }, node) => {
    if (parent < 0) return "";
    const gene = !is_leaf && name.endsWith("+") ? name.split("+")[0] : "";
    const length = pen instanceof CanvasRenderingContext2D ? pen.measureText(gene).width + 6 : Infinity;
    const fits = gene !== "" && ends[parent] + length + step * levelsBelow[node] <= TREE_WIDTH;
    ends[node] = ends[parent] + (fits ? length : step);
    return fits ? gene : "";
  });
  return { ends, genes };
}

/** A thin line, and a wide one that is only there to be clicked. @param {Element} group @param {Record<string, Value>} ends */
function addLine(group, ends) {
  addShape(group, "line", ends);
  addShape(group, "line", { ...ends, class: "target" });
}

/** @param {Element} parent @param {string} tag @param {Record<string, Value>} attributes */
function addShape(parent, tag, attributes) {
  const shape = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
  return parent.appendChild(shape);
}
