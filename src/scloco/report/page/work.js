// The reader's names, notes and decisions, which the browser keeps and which can be undone.

/** @type {Entry} */
const UNTOUCHED = { name: null, note: "", isDecided: false };
const entries = clusters.map(() => UNTOUCHED);
/** Each entry as it was when a sheet last held it. */
const entriesInSheet = clusters.map(() => UNTOUCHED);
let isKeptByBrowser = true;

/** Each step holds the edits that take it back. @type {{ undo: Edits[], redo: Edits[] }} */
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

/** @param {number} position */
function nameOf(position) {
  return tidied(typedName(position));
}

/** A cluster's label, with its name if it has one. @param {number} position */
function titleOf(position) {
  const { label } = clusters[position];
  return nameOf(position) && nameOf(position) !== label ? `${label}: ${nameOf(position)}` : label;
}

/** @param {number} position */
function isUnsaved(position) {
  return !isSame(entries[position], entriesInSheet[position]);
}

/** @param {number} position @param {string} name */
function typeName(position, name) {
  if (!name.startsWith(typedName(position))) endStep();
  edit(new Map([[position, { name, isDecided: name.trim() !== "" }]]), `name ${position}`);
}

/** @param {number} position @param {string} note */
function typeNote(position, note) {
  if (!note.startsWith(entries[position].note)) endStep();
  edit(new Map([[position, { note }]]), `note ${position}`);
}

/** Close some clusters, under one name or each under its own. @param {number[]} some @param {string} [name] */
function accept(some, name) {
  edit(new Map(some.map((position) => [position, { name: name ?? typedName(position), isDecided: true }])));
}

/** Go back to the report's proposal. @param {number} position */
function reopen(position) {
  edit(new Map([[position, { name: null, isDecided: false }]]));
}

/** @param {Edits} edits @param {string} field */
function edit(edits, field = "") {
  const before = present(edits);
  const changing = new Map([...edits].filter(([position, entry]) => !isSame(entry, before.get(position))));
  if (!changing.size) return;
  if (!field || field !== lastField) steps.undo.push(present(changing));
  steps.redo = [];
  lastField = field;
  apply(changing);
}

/** @param {Partial<Entry>} first @param {Partial<Entry>} second */
function isSame(first, second = {}) {
  return first.name === second.name && first.note === second.note && first.isDecided === second.isDecided;
}

/** Return the clusters that changed. @param {"undo" | "redo"} direction */
function travel(direction) {
  const edits = steps[direction].pop();
  if (!edits) return [];
  steps[direction === "undo" ? "redo" : "undo"].push(present(edits));
  endStep();
  apply(edits);
  return [...edits.keys()];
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

/** Work is kept by the cluster's cells, so any report of those cells finds it. @param {number} position */
function storageKey(position) {
  return `scloco ${clusters[position].cells_id}`;
}

/** @param {number[]} some */
function keep(some) {
  withStorage((storage) => {
    for (const position of some) {
      storage.setItem(storageKey(position), JSON.stringify([entries[position], entriesInSheet[position]]));
    }
  });
}

function restoreWork() {
  withStorage((storage) => {
    for (const position of positions) {
      const kept = storage.getItem(storageKey(position));
      if (kept) [entries[position], entriesInSheet[position]] = JSON.parse(kept);
    }
  });
  tell("edited");
}

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    isKeptByBrowser = false;
    announce("This browser does not keep your work. Save the names as CSV before you close the page.");
  }
}
