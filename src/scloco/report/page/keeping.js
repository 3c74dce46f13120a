// The browser keeps the reader's work, apart for each clustering.

let isKeptByBrowser = true;

/** With other names from the analyst it is another report, so that old work hides no correction. @param {number} position */
function ownKey(position) {
  const { cells_id, final_name, earlier_name, earlier_lineage } = clusters[position];
  return `scloco ${report.clustering_id} ${cells_id} ${JSON.stringify([final_name, earlier_name, earlier_lineage])}`;
}

/** The last work on these cells, in any report. A new report starts from it. @param {number} position */
function latestKey(position) {
  return `scloco ${clusters[position].cells_id}`;
}

/** @param {number[]} some @param {((position: number) => string)[]} keys */
function keep(some, keys = [ownKey, latestKey]) {
  withStorage((storage) => {
    for (const position of some) {
      const kept = JSON.stringify([entries[position], entriesInSheet[position]]);
      for (const key of keys) storage.setItem(key(position), kept);
    }
  });
}

function restoreWork() {
  /** @type {number[]} */
  const unseen = [];
  withStorage((storage) => {
    for (const position of positions) {
      const kept = storage.getItem(ownKey(position));
      if (kept) [entries[position], entriesInSheet[position]] = JSON.parse(kept);
      else unseen.push(position);
    }
  });
  const inherited = unseen.filter(inherit);
  // From now on, no other report changes this one.
  keep(unseen, [ownKey]);
  tell("edited");
  if (inherited.length) announce(`Your work on ${labelsOf(inherited)} was taken over from a report of the same cells.`);
}

/** Take over another report's work, unless the analyst has given other names since, or tried its split. @param {number} position */
function inherit(position) {
  const { final_name, earlier_name, earlier_lineage } = clusters[position];
  withStorage((storage) => {
    const [latest] = JSON.parse(storage.getItem(latestKey(position)) ?? "[]");
    const isOverruled = earlier_name !== null && earlier_name !== tidied(latest?.name ?? "");
    if (!latest || final_name !== null || isOverruled || latest.action === "split") return;
    entries[position] = { ...untouched(position), ...latest, ...(earlier_lineage !== null && { lineage: null }) };
  });
  return isUnsaved(position);
}

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    isKeptByBrowser = false;
    byId("unkept", HTMLElement).hidden = false;
  }
}
