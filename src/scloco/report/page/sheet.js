// The sheet of names. _sheet.py reads it by the same rules, and one file of cases tests both.

const NEEDED = ["cluster", "n_cells", "name"];
const OPTIONAL = ["lineage", "action", "note", "cells_id", "status", "proposed"];

/** @returns {Value[][]} */
function sheetRows() {
  const rows = clusters.map(({ label, cells, cells_id }, position) => {
    const { action, note, isDecided } = entries[position];
    const name = nameOf(position);
    const status = isDecided && !isDiscarded(position) ? "chosen" : name && "proposed";
    // With the proposal beside it, a name that is typed over it in a spreadsheet is known to be chosen.
    const proposed = isDecided ? "" : name;
    return [label, cells, name, lineageOf(position), action, note, cells_id, status, proposed];
  });
  return [[...NEEDED, ...OPTIONAL], ...rows];
}

/** Return the people's work in a sheet, for each cluster that has a row, or throw what is wrong. @param {string} text */
function readSheet(text) {
  for (const delimiter of ",;\t") {
    const { rows, isWhole } = parseRows(text, delimiter);
    const headers = rows.map((cells) => cells.map((cell) => cell.trim().toLowerCase()));
    const start = headers.findIndex((cells) => NEEDED.every((name) => cells.includes(name)));
    if (start < 0) continue;
    const header = headers[start];
    if (!isWhole)
      throw new Error(`a cell of row ${rows.length} begins with a quotation mark and does not end with one`);
    const isRepeated = (/** @type {string} */ name) => header.indexOf(name) !== header.lastIndexOf(name);
    if (OPTIONAL.some(isRepeated)) throw new Error(`it has the column '${OPTIONAL.find(isRepeated)}' twice`);
    if (!NEEDED.some(isRepeated)) return placeRows(header, rows, start + 1);
  }
  throw new Error("it needs one column each of cluster, n_cells and name");
}

/** @param {string[]} header @param {string[][]} rows @param {number} first */
function placeRows(header, rows, first) {
  /** @type {Edits} */
  const work = new Map();
  /** @type {Map<number, string>} */
  const decisions = new Map();
  const problems = [];
  for (let row = first; row < rows.length; row++) {
    const cellOf = (/** @type {string} */ column) => rows[row][header.indexOf(column)] ?? "";
    const [name, proposed, status, id] = ["name", "proposed", "status", "cells_id"].map(cellOf).map(asText);
    const lineage = asText(cellOf("lineage"));
    const asked = asText(cellOf("action"));
    const action = ACTIONS.find((each) => each === asked.toLowerCase());
    if (asked && !action)
      throw new Error(`an action is 'discard', 'split' or empty, but row ${row + 1} has '${asked}'`);
    if (!cellOf("cluster").trim() && !name && !lineage && !action) continue;
    const decision = JSON.stringify([name, lineage, action]);
    const position = findCluster(unguarded(cellOf("cluster")), cellOf("n_cells"), id.toLowerCase());
    if (position < 0 || (decisions.get(position) ?? decision) !== decision)
      problems.push(`row ${row + 1} (${cellOf("cluster")})`);
    decisions.set(position, decision);
    const isChosen = status.toLowerCase() === "chosen";
    const isUntouched = header.includes("proposed") ? name === proposed : !name || status.toLowerCase() === "proposed";
    const isProposal = isUntouched && !isChosen;
    const note = asText(cellOf("note")) && unguarded(cellOf("note"));
    work.set(position, {
      ...(!isProposal && { name, isDecided: isChosen || name !== "", leader: "" }),
      ...(lineage && { lineage }),
      // A row that was decided without an action takes back an earlier one.
      ...((action || (!isProposal && header.includes("action"))) && { action: action ?? "" }),
      ...(note && { note }),
    });
  }
  if (problems.length) {
    const more = problems.length > 8 ? ` and ${problems.length - 8} more` : "";
    throw new Error(`no single cluster of this report fits ${problems.slice(0, 8).join(", ")}${more}`);
  }
  if (!work.size) throw new Error("it has no rows of clusters");
  return work;
}

/** R writes NA for an empty cell. @param {string} cell */
function asText(cell) {
  return cell.trim() === "NA" ? "" : tidied(unguarded(cell.trim()));
}

/** The position of the one cluster that fits a row, or -1. @param {string} label @param {string} count @param {string} id */
function findCluster(label, count, id) {
  const digits = count.trim().match(/^(\d+|\d{1,3}(?:[,.'\s]\d{3})+)(?:[.,]00?)?$/)?.[1];
  const size = Number(digits?.replace(/\D/g, ""));
  const fitting = clusters.filter((cluster) => {
    const isMeant = positionOf.has(label) ? cluster.label === label : plainLabel(cluster.label) === plainLabel(label);
    return isMeant && cluster.cells === size;
  });
  return fitting.length === 1 && ["", fitting[0].cells_id].includes(id) ? clusters.indexOf(fitting[0]) : -1;
}

/** What is left of a label when a spreadsheet has taken it for a number, or changed its case. @param {string} label */
function plainLabel(label) {
  const plain = tidied(label).toLowerCase();
  return /^[-+]?\d*[.,]?\d+(e[-+]?\d+)?$/.test(plain) ? Number(plain.replace(",", ".")) : plain;
}
