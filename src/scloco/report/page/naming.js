// Naming the chosen cluster, alone or with those that belong with it.

function startNaming() {
  const name = byId("name", HTMLInputElement);
  const note = byId("note", HTMLTextAreaElement);
  const decision = byId("accept", HTMLElement);
  name.addEventListener("input", () => typeName(chosen, name.value));
  name.addEventListener("keydown", (event) => event.key === "Enter" && accept([chosen]));
  note.addEventListener("input", () => edit(new Map([[chosen, { note: note.value }]]), `note ${chosen}`));
  decision.addEventListener("click", () => toggleDecision(chosen));

  /** The others that are offered, and whether each is ticked. @type {Map<number, boolean>} */
  let relatives = new Map();
  on(["chosen"], () => {
    relatives = relativesOf(chosen);
  });
  on(["chosen", "edited"], () => {
    const { label, cells } = clusters[chosen];
    byId("heading", HTMLElement).textContent = `${label} · ${several(cells, "cell")}`;
    show(name, typedName(chosen));
    show(note, entries[chosen].note);
    const { isDecided } = entries[chosen];
    name.className = isDecided ? "" : "proposal";
    decision.textContent = isDecided ? "Reopen" : nameOf(chosen) ? "Accept" : "Keep its label";

    const names = positions.map(nameOf);
    fill(byId("names", HTMLElement), ...[...new Set(names)].map((value) => value && make("option", { value })));
    const joined = positions.filter((other) => other !== chosen && names[chosen] && names[other] === names[chosen]);
    byId("joined", HTMLElement).textContent = joined.length ? `This name joins it with ${labelsOf(joined)}.` : "";
    fill(byId("together", HTMLElement), relatives.size > 0 && namingTogether(relatives));
  });
}

/**
 * Twins and a clicked branch are ticked, unless someone has named them. Clusters that it runs into, or that have its
 * name, are only offered.
 * @param {number} position
 */
function relativesOf(position) {
  const { population } = clusters[position];
  const close = branch.length ? branch : twinsOf[position];
  const runsInto = (/** @type {number} */ other) => population !== null && clusters[other].population === population;
  const sharesName = (/** @type {number} */ other) => nameOf(position) !== "" && nameOf(other) === nameOf(position);
  const further = branch.length ? [] : positions.filter((other) => runsInto(other) || sharesName(other));
  const others = [...new Set([...close, ...further])].filter((other) => other !== position);
  return new Map(others.map((other) => [other, close.includes(other) && !entries[other].isDecided]));
}

/** @param {Map<number, boolean>} relatives */
function namingTogether(relatives) {
  const name = nameOf(chosen);
  const ticked = () => [...relatives.keys()].filter((other) => relatives.get(other));
  const button = make("button", { type: "button", onclick: () => accept([chosen, ...ticked()], name) });
  function update() {
    button.disabled = !name || !ticked().length;
    button.textContent = name ? `Call it and the ticked ones “${name}”` : "Type a name to give the ticked ones too";
  }
  const boxes = [...relatives].map(([other, checked]) => {
    const box = make("input", { type: "checkbox", checked });
    box.addEventListener("change", () => {
      relatives.set(other, box.checked);
      update();
    });
    const isTwin = twinsOf[chosen].includes(other);
    return make("label", { className: "entry" }, box, titleOf(other), isTwin && " (twin)");
  });
  update();
  const title = branch.length ? "The others on this branch" : "It may be one type with";
  return make("fieldset", {}, make("legend", {}, title), make("div", { className: "entries" }, ...boxes), button);
}
