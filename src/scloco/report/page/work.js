// The reader's names, lineages, notes and decisions, which can be undone.

/** A cluster before the reader has touched it. @param {number} position @returns {Entry} */
function untouched(position) {
  return {
    name: null,
    lineage: null,
    action: "",
    note: "",
    isDecided: clusters[position].final_name !== null,
    leader: "",
  };
}

const entries = positions.map(untouched);
/** Each entry as it was when a sheet last held it. */
const entriesInSheet = positions.map(untouched);

/** Each step holds the edits that take it back, and the field that was typed in. @type {{ undo: Step[], redo: Step[] }} */
const steps = { undo: [], redo: [] };
/** What was typed in last. Text that is added to it, until the reader turns away, belongs to the same step. */
let lastField = "";
for (const type of ["focusout", "pointerdown"]) addEventListener(type, endStep);

function endStep() {
  lastField = "";
}

/** @param {number} position */
function typedName(position) {
  return entries[position].name ?? proposalFor(position);
}

/** A discarded cluster has none. @param {number} position */
function nameOf(position) {
  return isDiscarded(position) ? "" : tidied(typedName(position));
}

/** @param {number} position */
function typedLineage(position) {
  return entries[position].lineage ?? clusters[position].earlier_lineage ?? "";
}

/** @param {number} position */
function lineageOf(position) {
  return isDiscarded(position) ? "" : tidied(typedLineage(position));
}

/** @param {number} position */
function isDiscarded(position) {
  return entries[position].action === "discard";
}

/** Whether nothing is left to decide on it. @param {number} position */
function isClosed(position) {
  return entries[position].isDecided || entries[position].action !== "";
}

/** A cluster's label, with its name if it has one. @param {number} position */
function titleOf(position) {
  const { label } = clusters[position];
  if (isDiscarded(position)) return `${label}: discarded`;
  return nameOf(position) && nameOf(position) !== label ? `${label}: ${nameOf(position)}` : label;
}

/** @param {number} position */
function isUnsaved(position) {
  return !isSame({ ...entries[position], leader: entriesInSheet[position].leader }, entriesInSheet[position]);
}

/** Whether a cluster has its name from another, and was not renamed since. @param {number} other @param {number} position */
function follows(other, position) {
  return entries[other].leader === clusters[position].cells_id;
}

/** The twins that were kept under another name. @param {number} position */
function partedTwins(position) {
  const isKept = (/** @type {number} */ each) => entries[each].isDecided && !entries[each].action;
  const isParted = (/** @type {number} */ other) => !nameOf(other) || nameOf(other) !== nameOf(position);
  return isKept(position) ? twinsOf[position].filter((other) => isKept(other) && isParted(other)) : [];
}

/** @param {number} position @param {number[]} others @param {Partial<Entry>} named @returns {Edits} */
function namedTogether(position, others, named) {
  const leader = clusters[position].cells_id;
  return new Map([position, ...others].map((each) => [each, { ...named, leader: each === position ? "" : leader }]));
}

/** @param {number} position @param {number[]} others @param {string} name */
function typeName(position, others, name) {
  if (!name.startsWith(typedName(position))) endStep();
  edit(namedTogether(position, others, { name, isDecided: name.trim() !== "" }), `name ${position}`);
}

/** Close a cluster and some others under its name. That is one step with the typing of it. @param {number} position @param {number[]} others */
function accept(position, others) {
  const field = `name ${position}`;
  lastField = steps.undo.at(-1)?.field === field ? field : "";
  edit(namedTogether(position, nameOf(position) ? others : [], { name: typedName(position), isDecided: true }), field);
  endStep();
}

/** Close some clusters, each under its own proposal. @param {number[]} some */
function acceptProposals(some) {
  edit(new Map(some.map((position) => [position, { name: typedName(position), isDecided: true }])));
}

/** Go back to the report's proposal. @param {number[]} some */
function reopen(some) {
  edit(new Map(some.map((each) => [each, { name: null, isDecided: untouched(each).isDecided, leader: "" }])));
}

/** @param {number[]} some @param {string} lineage */
function typeLineage(some, lineage) {
  if (!lineage.startsWith(typedLineage(some[0]))) endStep();
  edit(new Map(some.map((position) => [position, { lineage }])), `lineage ${some}`);
}

/** @param {number} position @param {string} note */
function typeNote(position, note) {
  if (!note.startsWith(entries[position].note)) endStep();
  edit(new Map([[position, { note }]]), `note ${position}`);
}

/** Ask for an action, or take it back. @param {number} position @param {Action} action */
function toggleAction(position, action) {
  edit(new Map([[position, { action: entries[position].action === action ? "" : action, leader: "" }]]));
}

/** @param {Edits} edits @param {string} field */
function edit(edits, field = "") {
  const changing = new Map([...edits].filter(([position, entry]) => !isSame(entry, entries[position])));
  if (!changing.size) return;
  const back = present(changing);
  const continued = field && field === lastField ? steps.undo.pop() : undefined;
  for (const [position, entry] of continued?.edits ?? []) back.set(position, { ...back.get(position), ...entry });
  steps.undo.push({ edits: back, field });
  steps.redo = [];
  lastField = field;
  apply(changing);
}

/** Whether an entry has all of some parts. @param {Partial<Entry>} parts @param {Entry} entry */
function isSame(parts, entry) {
  return Object.entries(parts).every(([part, value]) => entry[/** @type {keyof Entry} */ (part)] === value);
}

/** Return the clusters that changed. @param {"undo" | "redo"} direction */
function travel(direction) {
  const step = steps[direction].pop();
  if (!step) return [];
  steps[direction === "undo" ? "redo" : "undo"].push({ edits: present(step.edits), field: "" });
  endStep();
  apply(step.edits);
  return [...step.edits.keys()];
}

/** Return what some edits would replace, and no more, since another tab may change the rest. @param {Edits} edits @returns {Edits} */
function present(edits) {
  const replaced = [...edits].map(([position, edited]) => {
    const parts = Object.entries(entries[position]).filter(([part]) => part in edited);
    return /** @type {const} */ ([position, Object.fromEntries(parts)]);
  });
  return new Map(replaced);
}

/** @param {Edits} edits */
function apply(edits) {
  for (const [position, entry] of edits) entries[position] = { ...entries[position], ...entry };
  keep([...edits.keys()]);
  tell("edited");
}

/** @param {number[]} some */
function markSaved(some) {
  for (const position of some) entriesInSheet[position] = entries[position];
  keep(some);
  tell("saved");
}
