// The reader's names, notes and decisions, which the browser keeps and which can be undone.

/** @type {Entry} */
const UNTOUCHED = { name: null, note: "", isDecided: false };
const entries = clusters.map(() => UNTOUCHED);
/** Each entry as it was when a sheet last held it. */
const entriesInSheet = clusters.map(() => UNTOUCHED);
let isKeptByBrowser = true;

/** Each step holds the edits that take it back. @type {{ undo: Edits[], redo: Edits[] }} */
const steps = { undo: [], redo: [] };
/** What was typed in last. More typing there belongs to the same step. */
let lastField = "";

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
  const [now, then] = [entries[position], entriesInSheet[position]];
  return now.name !== then.name || now.note !== then.note || now.isDecided !== then.isDecided;
}

/** @param {number} position @param {string} name */
function typeName(position, name) {
  edit(new Map([[position, { name, isDecided: name.trim() !== "" }]]), `name ${position}`);
}

/** Close some clusters, under one name or each under its own. @param {number[]} some @param {string} [name] */
function accept(some, name) {
  edit(new Map(some.map((position) => [position, { name: name ?? typedName(position), isDecided: true }])));
}

/** @param {number} position */
function toggleDecision(position) {
  if (entries[position].isDecided) edit(new Map([[position, { isDecided: false }]]));
  else accept([position]);
}

/** @param {Edits} edits @param {string} field */
function edit(edits, field = "") {
  if (!field || field !== lastField) steps.undo.push(present(edits));
  steps.redo = [];
  lastField = field;
  apply(edits);
}

/** Return the clusters that changed. @param {"undo" | "redo"} direction */
function travel(direction) {
  const edits = steps[direction].pop();
  if (!edits) return [];
  steps[direction === "undo" ? "redo" : "undo"].push(present(edits));
  lastField = "";
  apply(edits);
  return [...edits.keys()];
}

/** @param {Edits} edits @returns {Edits} */
function present(edits) {
  return new Map([...edits.keys()].map((position) => [position, entries[position]]));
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
