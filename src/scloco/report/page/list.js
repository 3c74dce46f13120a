// The table of all clusters, and the tree beside it.

const ROW_HEIGHT = 30;
const TREE_WIDTH = 170;
const VERDICT_SIGNS = { distinct: "●", continuous: "◐", noise: "○" };

/** @param {Cluster} cluster */
function verdictInBrief(cluster) {
  if (!cluster.verdict) return "not judged";
  return `${VERDICT_SIGNS[cluster.verdict]} ${cluster.verdict}${cluster.borderline ? "?" : ""}`;
}

function startList() {
  const names = clusters.map((cluster, position) => {
    const input = make("input", { ariaLabel: `Name of cluster ${cluster.label}`, autocomplete: "off" });
    input.addEventListener("input", () => edit(new Map([[position, { name: input.value }]])));
    return input;
  });
  const rows = clusters.map((cluster, position) => listRow(cluster, position, names[position]));
  fill(byId("rows", HTMLElement), ...rows);
  const longest = Math.max(...clusters.map((cluster) => cluster.label.length));
  byId("list", HTMLElement).style.setProperty("--longest-label", String(longest));
  const branches = drawTree();

  const onlyOpen = byId("only-open", HTMLInputElement);
  const openCount = clusters.filter((cluster) => concerns(cluster).length).length;
  byId("open-count", HTMLElement).textContent = `Show only those that need a decision (${openCount})`;
  onlyOpen.addEventListener("change", () => {
    for (const [position, row] of rows.entries()) row.hidden = onlyOpen.checked && !concerns(clusters[position]).length;
    byId("tree", SVGElement).toggleAttribute("hidden", onlyOpen.checked);
    setTabOrder(rows);
  });

  byId("rows", HTMLElement).addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const shown = rows.filter((row) => !row.hidden);
    shown[shown.indexOf(rows[chosen]) + step]
      ?.querySelector(event.target === names[chosen] ? "input" : "button")
      ?.focus();
  });
  changes.addEventListener("chosen", () => {
    for (const [position, row] of rows.entries()) {
      row.classList.toggle("chosen", position === chosen);
      row.ariaCurrent = String(position === chosen);
      branches[position]?.classList.toggle("picked", position === chosen);
    }
    setTabOrder(rows);
    rows[chosen].scrollIntoView({ block: "nearest" });
  });
  changes.addEventListener("edited", () => {
    for (const [position, input] of names.entries()) show(input, entries[position].name);
  });
}

/** Tab leads through the chosen row to its details, and the arrows to the other rows. @param {HTMLElement[]} rows */
function setTabOrder(rows) {
  for (const [position, row] of rows.entries()) {
    for (const control of row.querySelectorAll("button, input")) {
      control.setAttribute("tabindex", position === chosen || rows[chosen].hidden ? "0" : "-1");
    }
  }
}

/** Set a field, unless it is being typed in. @param {HTMLInputElement | HTMLTextAreaElement} field @param {string} text */
function show(field, text) {
  if (field.value !== text) field.value = text;
}

/** @param {Cluster} cluster @param {number} position @param {HTMLInputElement} nameField @returns {HTMLElement} */
function listRow(cluster, position, nameField) {
  const swatch = make("span", { className: "swatch" });
  swatch.style.background = cluster.colour;
  const open = concerns(cluster).join(", ");
  const row = make(
    "tr",
    {},
    make(
      "td",
      { title: cluster.label },
      swatch,
      link(cluster.label, () => choose(position)),
    ),
    make("td", { className: "number" }, counted(cluster.n_cells ?? cluster.cells)),
    make("td", { title: cluster.borderline ? "The verdict is borderline" : "" }, verdictInBrief(cluster)),
    make("td", { className: "open", title: open }, open && `⚑ ${open}`),
    make("td", {}, nameField),
  );
  for (const type of ["click", "focusin"]) row.addEventListener(type, () => position === chosen || choose(position));
  return row;
}

/** Draw the tree, and return each leaf's branch. */
function drawTree() {
  const nodes = report.nodes;
  const leaves = [...nodes.keys()].filter((node) => nodes[node].is_leaf);
  const genes = nodes.map((node) => (!node.is_leaf && node.name.endsWith("+") ? node.name.split("+")[0] : ""));
  const ends = nodes.map(() => 0);
  for (const [node, { parent }] of nodes.entries()) ends[node] = (ends[parent] ?? 0) + (genes[node] ? 5 : 1);
  const unit = Math.min(TREE_WIDTH / Math.max(...ends), 10);
  const width = unit * Math.max(...ends);

  const heights = nodes.map((_, node) => (leaves.includes(node) ? (leaves.indexOf(node) + 0.5) * ROW_HEIGHT : 0));
  // A node comes before its two children.
  for (let node = nodes.length - 1; node > 0; node--) heights[nodes[node].parent] += heights[node] / 2;

  const tree = byId("tree", SVGElement);
  tree.setAttribute("width", String(width));
  tree.setAttribute("height", String(leaves.length * ROW_HEIGHT));
  const branches = nodes.map(({ parent, verdict, is_leaf }, node) => {
    const start = `M${(ends[parent] ?? 0) * unit},${heights[parent] ?? heights[node]}`;
    const end = is_leaf ? width : ends[node] * unit;
    return addShape(tree, "path", { d: `${start}V${heights[node]}H${end}`, class: verdict ?? "" });
  });
  for (const [node, gene] of genes.entries()) {
    // In a deep tree the genes would overlap. Each cluster's lineage has them too.
    if (gene && unit >= 6) {
      const place = { x: String(ends[node] * unit - 3), y: String(heights[node] - 4), "text-anchor": "end" };
      addShape(tree, "text", place).textContent = gene;
    }
  }
  return leaves.map((leaf) => branches[leaf]);
}

/** @param {SVGElement} parent @param {string} tag @param {Record<string, string>} attributes */
function addShape(parent, tag, attributes) {
  const shape = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return parent.appendChild(shape);
}
