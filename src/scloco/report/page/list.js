// The table of all clusters, which empties as they are decided.

const VERDICT_SIGNS = { distinct: "●", continuous: "◐", noise: "○" };

/** @param {Cluster} cluster */
function verdictInBrief({ verdict }) {
  return verdict ? `${VERDICT_SIGNS[verdict]} ${verdict}` : "not judged";
}

function startList() {
  const slices = treeSlices();
  const rows = positions.map((position) => listRow(position, slices[position]));
  const body = byId("rows", HTMLElement);
  const onlyOpen = byId("only-open", HTMLInputElement);
  let isClicking = false;

  /** Without the tree, twins can stand next to each other. */
  function arrange() {
    const order = onlyOpen.checked ? new Set(positions.flatMap((each) => [each, ...twinsOf[each]])) : positions;
    fill(body, ...[...order].map((position) => rows[position]));
    body.parentElement?.classList.toggle("treeless", onlyOpen.checked);
    mark();
  }

  function mark() {
    const together = highlighted();
    for (const [position, row] of rows.entries()) {
      // A row must not vanish at the first letter of its name, nor move the others in the middle of a click.
      const isTypedIn = row.querySelector("input") === document.activeElement;
      if (!isClicking) row.hidden = onlyOpen.checked && entries[position].isDecided && !isTypedIn;
      row.classList.toggle("chosen", position === chosen);
      row.classList.toggle("with-chosen", together.has(position));
      row.ariaCurrent = String(position === chosen);
    }
    // Tab leads through the chosen row to its details, and the arrows to the other rows.
    for (const [position, row] of rows.entries()) {
      for (const control of row.querySelectorAll("button, input")) {
        control.setAttribute("tabindex", position === chosen || rows[chosen].hidden ? "0" : "-1");
      }
    }
  }

  /** @param {KeyboardEvent} event */
  function move(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const target = event.target instanceof Element ? event.target : document.body;
    if (!step || target.matches("textarea, select, #name")) return;
    event.preventDefault();
    const shown = [...body.children].filter((row) => row === rows[chosen] || !row.hasAttribute("hidden"));
    const next = shown[shown.indexOf(rows[chosen]) + step];
    if (!(next instanceof HTMLTableRowElement)) return;
    choose(rows.indexOf(next));
    next.querySelector(target.matches("#rows input") ? "input" : "button")?.focus();
  }

  arrange();
  onlyOpen.addEventListener("change", arrange);
  addEventListener("keydown", move);
  body.addEventListener("pointerdown", () => {
    isClicking = true;
  });
  for (const type of ["click", "pointercancel", "keydown"]) {
    addEventListener(type, () => {
      isClicking = false;
      mark();
    });
  }
  on(["chosen", "edited"], mark);
  on(["chosen"], () => rows[chosen].scrollIntoView({ block: "nearest" }));
  startProgress();
  byId("download-list", HTMLElement).addEventListener("click", () => download("clusters.csv", listValues()));
}

function startProgress() {
  const acceptAll = byId("accept-all", HTMLElement);
  const open = () => positions.filter((position) => !entries[position].isDecided);
  const plain = () => open().filter((position) => nameOf(position) && !concerns(clusters[position]).length);
  acceptAll.addEventListener("click", () => accept(plain()));
  on(["edited"], () => {
    const cells = clusters.reduce((sum, cluster) => sum + cluster.cells, 0);
    const left = open().length
      ? `${open().length} left to name or accept. Then save the names and send them back.`
      : "All are decided. Save the names and send them back.";
    byId("summary", HTMLElement).textContent = `${counted(cells)} cells in ${clusters.length} clusters. ${left}`;
    byId("open-count", HTMLElement).textContent = `Only the ${open().length} left`;
    acceptAll.textContent = `Accept ${several(plain().length, "unflagged proposal")}`;
    acceptAll.hidden = !plain().length;
  });
}

/** @param {number} position @param {SVGElement | undefined} slice */
function listRow(position, slice) {
  const cluster = clusters[position];
  const name = make("input", { ariaLabel: `Name of cluster ${cluster.label}`, autocomplete: "off" });
  name.addEventListener("input", () => typeName(position, name.value));
  name.addEventListener("keydown", (event) => event.key === "Enter" && accept([position]));
  const tick = make("button", { type: "button", className: "tick", ariaLabel: `Accept cluster ${cluster.label}` }, "✓");
  // By the second click of two, another row may have moved under the pointer.
  tick.addEventListener("click", (event) => event.detail > 1 || accept([position]));
  name.addEventListener("focus", () => entries[position].isDecided || name.select());
  const printed = make("span", { className: "printed" });
  const note = make("p", { className: "note" });
  const flags = concerns(cluster).join("; ");
  const label = Object.assign(
    link(cluster.label, () => choose(position)),
    { className: "link label" },
  );

  const row = make(
    "tr",
    {},
    make("td", { className: "tree" }, slice),
    make("td", {}, make("div", { className: "line" }, swatch(cluster.colour), label)),
    make("td", { className: "verdict" }, verdictInBrief(cluster), aside(several(cluster.cells, "cell"))),
    make(
      "td",
      {},
      make("div", { className: "line" }, name, printed, tick),
      flags && make("p", { className: "flags" }, `⚑ ${flags}`),
      note,
      make("p", { className: "printed" }, cluster.markers.map((marker) => marker.gene).join(", ")),
    ),
  );
  for (const type of ["click", "focusin"]) row.addEventListener(type, () => position === chosen || choose(position));
  on(["edited", "saved"], () => {
    const entry = entries[position];
    show(name, typedName(position));
    name.title = printed.textContent = nameOf(position);
    note.textContent = entry.note;
    tick.ariaPressed = String(entry.isDecided);
    row.classList.toggle("decided", entry.isDecided);
    row.classList.toggle("unsaved", isUnsaved(position));
  });
  return row;
}

/** @returns {Value[][]} */
function listValues() {
  const rows = clusters.map((cluster, position) => [
    cluster.label,
    cluster.cells,
    cluster.verdict,
    cluster.closest,
    concerns(cluster).join(", "),
    cluster.markers.map((marker) => marker.gene).join(", "),
    nameOf(position),
  ]);
  return [["Cluster", "Cells", "Verdict", "Closest", "Flags", "Markers", "Name"], ...rows];
}
