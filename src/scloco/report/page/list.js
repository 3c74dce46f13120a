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
  /** Between a press and its click no row may move, or the click would be lost. */
  let isClicking = false;
  const isShown = (/** @type {Element} */ row) => !row.classList.contains("filtered");

  function mark() {
    const together = highlighted();
    body.parentElement?.classList.toggle("treeless", onlyOpen.checked);
    for (const [position, row] of rows.entries()) {
      // A row must not vanish at the first letter of its name.
      const isTypedIn = row.querySelector("input") === document.activeElement;
      const isSettled = isClosed(position) && !partedTwins(position).length;
      if (!isClicking) row.classList.toggle("filtered", onlyOpen.checked && isSettled && !isTypedIn);
      row.classList.toggle("chosen", position === chosen);
      row.classList.toggle("with-chosen", together.has(position));
      row.ariaCurrent = String(position === chosen);
    }
    // Tab leads through the chosen row to its details, and the arrows to the other rows.
    for (const [position, row] of rows.entries()) {
      for (const control of row.querySelectorAll("button, input")) {
        control.setAttribute("tabindex", position === chosen || !isShown(rows[chosen]) ? "0" : "-1");
      }
    }
  }

  /** @param {KeyboardEvent} event */
  function move(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const target = event.target instanceof Element ? event.target : document.body;
    if (!step || target.matches("textarea, select, #name, #lineage")) return;
    event.preventDefault();
    const shown = rows.filter((row) => row === rows[chosen] || isShown(row));
    const next = shown[shown.indexOf(rows[chosen]) + step];
    if (!next) return;
    choose(rows.indexOf(next));
    next.querySelector(target.matches("#rows input") ? "input" : "button")?.focus();
  }

  fill(body, ...rows);
  onlyOpen.addEventListener("change", mark);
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
  on(["chosen"], () => isClicking || !isShown(rows[chosen]) || reveal(rows[chosen]));
}

/** Scroll the list to a row. `scrollIntoView` would move the whole page too. @param {Element} row */
function reveal(row) {
  const list = byId("list", HTMLElement);
  const [frame, own] = [list.getBoundingClientRect(), row.getBoundingClientRect()];
  const belowHeadings = frame.top + (list.querySelector("th")?.offsetHeight ?? 0);
  list.scrollTop += Math.min(own.top - belowHeadings, Math.max(own.bottom - frame.bottom, 0));
}

/** @param {number} position @param {SVGElement | undefined} slice */
function listRow(position, slice) {
  const cluster = clusters[position];
  const acceptName = () => {
    if (position !== chosen) choose(position);
    accept(position, tickedTwins());
  };
  const name = make("input", { ariaLabel: `Name of cluster ${cluster.label}`, autocomplete: "off" });
  name.addEventListener("input", () => typeName(position, tickedTwins(), name.value));
  name.addEventListener("keydown", (event) => event.key === "Enter" && !name.readOnly && acceptName());
  name.addEventListener("focus", () => entries[position].isDecided || name.select());
  const tick = make("button", { type: "button", className: "tick", ariaLabel: `Accept cluster ${cluster.label}` }, "✓");
  // By the second click of two, another row may have moved under the pointer.
  tick.addEventListener("click", (event) => event.detail > 1 || isDiscarded(position) || acceptName());
  const printed = make("span", { className: "printed name" });
  const [lineage, flags, parted, note] = ["lineage", "flags", "parted", "note"].map((className) =>
    make("p", { className }),
  );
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
      lineage,
      flags,
      parted,
      note,
      make(
        "p",
        { className: "printed" },
        cluster.markers.genes
          .slice(0, 8)
          .map((marker) => marker.gene)
          .join(", "),
      ),
    ),
  );
  for (const type of ["click", "focusin"]) row.addEventListener(type, () => position === chosen || choose(position));
  fill(flags, concerns(cluster).length > 0 && `⚑ ${concerns(cluster).join("; ")}`);
  on(["edited", "saved"], () => {
    const twins = partedTwins(position);
    const isToSplit = entries[position].action === "split";
    show(name, isDiscarded(position) ? "" : typedName(position));
    name.disabled = isDiscarded(position);
    name.placeholder = isDiscarded(position) ? "Discarded" : "";
    name.title = printed.textContent = nameOf(position) || name.placeholder;
    printed.classList.toggle("repeated", nameOf(position) === cluster.label);
    fill(
      lineage,
      [lineageOf(position) && `in ${lineageOf(position)}`, isToSplit && "✂ to be split"].filter(Boolean).join(" · "),
    );
    fill(parted, twins.length > 0 && `⚑ not named like ${labelsOf(twins)}`);
    note.textContent = entries[position].note;
    tick.ariaPressed = String(isClosed(position));
    row.classList.toggle("decided", isClosed(position));
    row.classList.toggle("unsaved", isUnsaved(position));
    name.className = entries[position].isDecided ? "" : "proposal";
    printed.classList.toggle("proposal", !entries[position].isDecided);
  });
  return row;
}
