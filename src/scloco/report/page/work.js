// The reader's work: the chosen cluster, and the names and notes, which the browser keeps.

const storageKey = `scloco ${report.id}`;
/** Views listen here for "chosen" and "edited". */
const changes = new EventTarget();
let chosen = 0;
/** @type {Entry[]} */
let entries = clusters.map(proposed);

/** @param {Cluster} cluster @returns {Entry} */
function proposed(cluster) {
  return { name: cluster.known_as ?? "", note: "" };
}

/** @param {number} position */
function choose(position) {
  chosen = Math.min(Math.max(position, 0), clusters.length - 1);
  changes.dispatchEvent(new Event("chosen"));
}

/** @param {Map<number, Partial<Entry>>} edits */
function edit(edits) {
  for (const [position, entry] of edits) Object.assign(entries[position], entry);
  withStorage((storage) => storage.setItem(storageKey, JSON.stringify(entries)));
  changes.dispatchEvent(new Event("edited"));
}

function restoreWork() {
  withStorage((storage) => {
    entries = JSON.parse(storage.getItem(storageKey) ?? "null") ?? entries;
  });
  changes.dispatchEvent(new Event("edited"));
}

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    announce("This browser does not keep your work. Save the names as CSV before you close the page.");
  }
}

/** @param {number} position */
function nameOf(position) {
  return entries[position].name.trim().replace(/\s+/g, " ");
}

/** A cluster's label, with its name if it has one. @param {number} position */
function titleOf(position) {
  const { label } = clusters[position];
  return nameOf(position) && nameOf(position) !== label ? `${label}: ${nameOf(position)}` : label;
}

/** A button that chooses a cluster. @param {string} label */
function clusterLink(label) {
  const position = positionOf.get(label) ?? 0;
  return link(titleOf(position), () => choose(position));
}

function saveSheet() {
  const href = URL.createObjectURL(new Blob([writeSheet(entries)], { type: "text/csv" }));
  make("a", { href, download: "names.csv" }).click();
  announce("Saved names.csv among your downloads. Send that file back to the analyst.");
}

/** @param {number} position @param {Partial<Entry>} entry */
function replacesWork(position, entry) {
  const fields = /** @type {(keyof Entry)[]} */ (Object.keys(entry));
  return fields.some((field) => {
    const typed = entries[position][field].trim();
    return typed && typed !== proposed(clusters[position])[field] && typed !== entry[field]?.trim();
  });
}

/** @param {File} file */
async function loadSheet(file) {
  try {
    const text = await file.text();
    if (text.includes("\ufffd")) throw new Error("save it as CSV UTF-8 in your spreadsheet");
    const loaded = readSheet(text);
    const lost = [...loaded].filter(([position, entry]) => replacesWork(position, entry));
    const labels = lost.map(([position]) => clusters[position].label).join(", ");
    if (lost.length && !confirm(`Replace the names or notes that you typed for ${labels} by those of ${file.name}?`)) {
      throw new Error("your own names and notes were kept");
    }
    edit(loaded);
    announce(`Loaded ${loaded.size} clusters from ${file.name}.`);
  } catch (error) {
    announce(`${file.name} was not loaded: ${error instanceof Error ? error.message : error}.`);
  }
}
