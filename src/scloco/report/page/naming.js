// Deciding on the chosen cluster: its name and lineage, alone or with others, or to discard or split it.

/** The others that are offered its name, and whether each is ticked. @type {Map<number, boolean>} */
let offered = new Map();

function startNaming() {
  const name = byId("name", HTMLInputElement);
  const lineage = byId("lineage", HTMLInputElement);
  const note = byId("note", HTMLTextAreaElement);
  const acceptName = () => accept(chosen, ticked());
  name.addEventListener("input", () => typeName(chosen, tickedTwins(), name.value));
  name.addEventListener("focus", () => entries[chosen].isDecided || name.select());
  name.addEventListener("keydown", (event) => event.key === "Enter" && acceptName());
  lineage.addEventListener("input", () => typeLineage(ofOneLineage(), lineage.value));
  note.addEventListener("input", () => typeNote(chosen, note.value));
  byId("accept", HTMLElement).addEventListener("click", acceptName);
  for (const action of ACTIONS) byId(action, HTMLElement).addEventListener("click", () => toggleAction(chosen, action));

  on(["chosen"], () => {
    offered = offeredWith(chosen);
  });
  on(["chosen", "edited"], () => {
    const { label, cells } = clusters[chosen];
    byId("heading", HTMLElement).textContent = `${label} · ${several(cells, "cell")}`;
    show(name, isDiscarded(chosen) ? "" : typedName(chosen));
    show(note, entries[chosen].note);
    name.className = entries[chosen].isDecided ? "" : "proposal";
    name.placeholder = isDiscarded(chosen) ? "Discarded" : "Same names join";
    name.disabled = isDiscarded(chosen);
    for (const action of ACTIONS) byId(action, HTMLElement).ariaPressed = String(entries[chosen].action === action);
    offerValues("names", positions.map(nameOf));
    drawJoined();
    drawLineage(lineage);
    fill(byId("together", HTMLElement), offered.size > 0 && !isDiscarded(chosen) && othersToTick());
    drawAccept();
  });
}

/** @param {string} id @param {string[]} values */
function offerValues(id, values) {
  fill(byId(id, HTMLElement), ...[...new Set(values)].map((value) => value && make("option", { value })));
}

function drawJoined() {
  const joined = positions.filter((other) => other !== chosen && nameOf(chosen) && nameOf(other) === nameOf(chosen));
  const withFollowers = [chosen, ...positions.filter((other) => follows(other, chosen))];
  const asked = { discard: "Its cells will get no name. ", split: "The analyst will cluster it again. ", "": "" };
  fill(
    byId("joined", HTMLElement),
    asked[entries[chosen].action],
    joined.length > 0 && `This name joins it with ${labelsOf(joined)}. `,
    entries[chosen].name !== null && !isDiscarded(chosen) && link("Clear and reopen", () => reopen(withFollowers)),
  );
}

/** The clusters that the field of the lineage speaks for: a clicked branch, or the chosen one, its twins and namesakes. */
function ofOneLineage() {
  const isNamesake = (/** @type {number} */ other) => entries[other].isDecided && nameOf(other) === nameOf(chosen);
  const namesakes = nameOf(chosen) ? positions.filter(isNamesake) : [];
  return [...new Set(branch.length ? branch : [chosen, ...tickedTwins(), ...namesakes])].filter(
    (each) => !isDiscarded(each),
  );
}

/** @param {HTMLInputElement} field */
function drawLineage(field) {
  const members = ofOneLineage();
  const lineages = [...new Set(members.map(typedLineage))];
  const whose = branch.length ? `this branch (${labelsOf(members)})` : labelsOf(members);
  byId("lineage-of", HTMLElement).textContent = members.length > 1 ? `Lineage of ${whose}` : "Lineage";
  byId("lineage-of", HTMLElement).classList.toggle("open", branch.length > 0);
  show(field, lineages.length === 1 ? lineages[0] : "");
  field.placeholder = lineages.length > 1 ? `Replaces ${lineages.filter(Boolean).join(", ")}` : "Its wider class";
  field.disabled = !members.length;
  offerValues("lineages", positions.map(lineageOf));
}

function ticked() {
  return [...offered.keys()].filter((other) => offered.get(other) && !entries[other].action);
}

/** Those that take the chosen cluster's name as it is typed. */
function tickedTwins() {
  return ticked().filter((other) => twinsOf[chosen].includes(other) || follows(other, chosen));
}

function drawAccept() {
  const button = byId("accept", HTMLButtonElement);
  // Without a name, there is nothing to give the others.
  const together = [chosen, ...(nameOf(chosen) ? ticked() : [])];
  const isDone = together.every((each) => entries[each].isDecided && nameOf(each) === nameOf(chosen));
  button.disabled = isDone || isDiscarded(chosen);
  if (button.disabled) button.textContent = "✓ Decided";
  else if (together.length > 1) button.textContent = `Accept for all ${together.length}`;
  else button.textContent = nameOf(chosen) ? "Accept" : "Keep its label";
}

/**
 * Twins and a clicked branch are ticked, unless someone has named them. Clusters that it runs into, or that have its
 * name, are only offered. Low quality clusters are never named along with others.
 * @param {number} position
 */
function offeredWith(position) {
  const { population } = clusters[position];
  const close = branch.length ? branch : twinsOf[position];
  const runsInto = (/** @type {number} */ other) => population !== null && clusters[other].population === population;
  const sharesName = (/** @type {number} */ other) => nameOf(position) !== "" && nameOf(other) === nameOf(position);
  const further = branch.length ? [] : positions.filter((other) => runsInto(other) || sharesName(other));
  const others = [...new Set([...close, ...further])].filter(
    (other) => other !== position && !clusters[other].low_quality && !entries[other].action,
  );
  return new Map(
    others.map((other) => [other, follows(other, position) || (close.includes(other) && !isClosed(other))]),
  );
}

function othersToTick() {
  const boxes = [...offered].map(([other, checked]) => {
    const box = make("input", { type: "checkbox", checked });
    box.addEventListener("change", () => {
      offered.set(other, box.checked);
      if (!box.checked && follows(other, chosen)) reopen([other]);
      drawAccept();
    });
    return make("label", { className: "entry" }, box, titleOf(other));
  });
  const title = branch.length
    ? "If the branch is one type, give its name to"
    : "If they are one type, give its name to";
  return make("fieldset", {}, make("legend", {}, title), make("div", { className: "entries" }, ...boxes));
}
