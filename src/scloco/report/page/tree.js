// The tree. Each row of the list holds its own slice, so the two stay together at any height and across pages.

const TREE_WIDTH = 104;
const SVG = "http://www.w3.org/2000/svg";

/** Return a slice for each leaf. */
function treeSlices() {
  const nodes = report.nodes;
  const leaves = [...nodes.keys()].filter((node) => nodes[node].is_leaf);
  const genes = nodes.map((node) => (!node.is_leaf && node.name.endsWith("+") ? node.name.split("+")[0] : ""));
  const depths = nodes.map(() => 0);
  for (const [node, { parent }] of nodes.entries()) depths[node] = (depths[parent] ?? 0) + (genes[node] ? 5 : 1);
  const unit = Math.min(TREE_WIDTH / Math.max(...depths), 10);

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
    const [left, right] = [depths[parent] * unit, is_leaf ? TREE_WIDTH : depths[node] * unit];
    const [top, bottom] = [heights[node], heights[parent]].sort((first, second) => first - second);
    const rows = positions.slice(Math.floor(top), Math.floor(bottom) + 1);
    return rows.map((row) => {
      const within = (/** @type {number} */ height) => `${100 * clamp(height - row, 0, 1)}%`;
      const group = addShape(slices[row], "g", { class: verdict ?? "", "data-node": name });
      const y = within(heights[node]);
      const hasNode = row === Math.floor(heights[node]);
      addLine(group, { x1: left, x2: left, y1: within(top), y2: within(bottom) });
      if (hasNode) addLine(group, { x1: left, x2: right, y1: y, y2: y });
      // In a deep tree the genes would overlap. Each branch's title has them too.
      if (hasNode && genes[node] && unit >= 4) addShape(group, "text", { x: right - 2, y, dy: -3 }).append(genes[node]);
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
