// Saving, loading and undoing the reader's work.

function startSaving() {
  const picker = byId("sheet", HTMLInputElement);
  byId("save", HTMLElement).addEventListener("click", saveSheet);
  byId("load", HTMLElement).addEventListener("click", () => picker.click());
  picker.addEventListener("change", async () => {
    if (picker.files?.length) await loadSheet(picker.files[0]);
    picker.value = "";
  });
  // The same clusters may be open in another tab.
  addEventListener("storage", restoreWork);
  addEventListener("beforeunload", (event) => {
    if (!isKeptByBrowser && positions.some(isUnsaved)) event.preventDefault();
  });
  // What was said of a file is out of date after the next change.
  on(["edited"], () => announce(""));
  byId("status", HTMLElement).addEventListener("click", () => announce(""));
  on(["edited", "saved"], () => {
    const count = positions.filter(isUnsaved).length;
    byId("unsaved", HTMLElement).textContent = count ? `● ${several(count, "cluster")} not saved` : "";
    byId("undo", HTMLButtonElement).disabled = !steps.undo.length;
  });
  startUndo();
}

/** All clusters share the fields for a name and a note, so the browser's own undo would write into the wrong one. */
function startUndo() {
  const query = byId("query", HTMLElement);
  byId("undo", HTMLElement).addEventListener("click", () => takeBack("undo"));
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (!(event.ctrlKey || event.metaKey) || event.altKey || !["z", "y"].includes(key) || event.target === query)
      return;
    event.preventDefault();
    takeBack(key === "y" || event.shiftKey ? "redo" : "undo");
  });
  addEventListener("beforeinput", (event) => {
    if (!event.inputType.startsWith("history") || event.target === query) return;
    event.preventDefault();
    if (event.target === document.activeElement) takeBack(event.inputType === "historyUndo" ? "undo" : "redo");
  });
}

/** @param {"undo" | "redo"} direction */
function takeBack(direction) {
  const changed = travel(direction);
  if (!changed.length) return;
  if (!changed.includes(chosen)) choose(changed[0]);
  announce(`${direction === "undo" ? "Undid" : "Redid"} the change to ${labelsOf(changed)}.`);
}

function saveSheet() {
  const name = downloadTable("names", sheetRows());
  markSaved(positions);
  announce(`Saved ${name} among your downloads. Send that file back to the analyst.`);
}

/** @param {number} position @param {Partial<Entry>} loaded */
function replacesWork(position, loaded) {
  const { name, lineage, action, note, isDecided } = entries[position];
  const replaces = (/** @type {string | null} */ own, /** @type {string | null | undefined} */ theirs) =>
    Boolean(own?.trim()) && tidied(theirs ?? own ?? "") !== tidied(own ?? "");
  const replacesName = isDecided && name !== null && (loaded.name ?? tidied(name)) !== tidied(name);
  return (
    replacesName || replaces(lineage, loaded.lineage) || replaces(action, loaded.action) || replaces(note, loaded.note)
  );
}

/** @param {File} file */
async function loadSheet(file) {
  try {
    const { text, isUnicode } = decoded(new Uint8Array(await file.arrayBuffer()));
    const loaded = readSheet(text);
    const lost = [...loaded].filter(([position, entry]) => replacesWork(position, entry)).map(([position]) => position);
    if (lost.length && !confirm(`Replace your work on ${labelsOf(lost)} by that of ${file.name}?`)) {
      throw new Error("your own work was kept");
    }
    edit(loaded);
    // What the sheet has no word on is still the reader's own, and so is marked as not saved.
    for (const [position, entry] of loaded) entriesInSheet[position] = { ...untouched(position), ...entry };
    const differing = [...loaded.keys()].filter(isUnsaved);
    const kept = differing.length ? ` Your earlier work on ${labelsOf(differing)}, which it lacks, was kept.` : "";
    keep([...loaded.keys()]);
    tell("saved");
    const nameCount = [...loaded.values()].filter((entry) => entry.name).length;
    const doubt = isUnicode ? "" : " It was read as Western European: if a name is garbled, save it as CSV UTF-8.";
    announce(`Loaded ${several(nameCount, "chosen name")} from ${file.name}.${kept}${doubt}`);
  } catch (error) {
    announce(`${file.name} was not loaded: ${error instanceof Error ? error.message : error}.`);
  }
}
