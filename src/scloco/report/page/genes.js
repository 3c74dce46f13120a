// Any genes, in every cluster.

const MOST_GENES = 60;

/** @param {string} gene */
function lookUp(gene) {
  byId("query", HTMLTextAreaElement).value = gene;
  showView("genes");
  byId("query", HTMLTextAreaElement).focus();
}

function startGenes() {
  byId("query", HTMLTextAreaElement).addEventListener("input", drawGenes);
  changes.addEventListener("edited", drawGenes);
  changes.addEventListener("chosen", markChosenRow);
}

function drawGenes() {
  if (byId("genes", HTMLElement).hidden) return;
  const typed = genesIn(byId("query", HTMLTextAreaElement).value);
  const missing = typed.filter((name) => !findGenes(name).length);
  const absent = `Not among the ${counted(report.expression.genes.length)} genes of this report`;
  const genes = [...new Set(typed.flatMap(findGenes))];
  fill(
    byId("found", HTMLElement),
    missing.length > 0 &&
      make("p", { className: "notice" }, `${absent}: ${missing.join(", ")}. `, ...suggestions(missing)),
    genes.length > MOST_GENES &&
      make("p", { className: "notice" }, `These are the first ${MOST_GENES} of ${genes.length} genes.`),
    aside(
      "Each cluster's share of cells with the gene, and below that its mean. A larger dot means more cells, and a darker one a higher mean.",
    ),
    genes.length > 0 && make("div", { className: "wide" }, geneTable(genes.slice(0, MOST_GENES))),
  );
  markChosenRow();
}

/** A name may have spaces, as antibodies' do. @param {string} text */
function genesIn(text) {
  const pieces = text.split(/[\n\t,;]/).map((piece) => piece.trim());
  const names = pieces.flatMap((piece) => (findGenes(piece).length ? [piece] : piece.split(/[\s"']+/)));
  return [...new Set(names)].filter(Boolean);
}

function markChosenRow() {
  for (const [position, row] of byId("found", HTMLElement).querySelectorAll("tbody tr").entries()) {
    row.classList.toggle("chosen", position === chosen);
  }
}

/** Offer the genes that begin like the last one that was not found. @param {string[]} missing */
function suggestions(missing) {
  const typed = missing[missing.length - 1];
  const query = byId("query", HTMLTextAreaElement);
  const alike = report.expression.genes.filter((gene) => gene.toUpperCase().startsWith(typed.toUpperCase()));
  const links = alike.slice(0, 8).flatMap((gene) => {
    const at = query.value.lastIndexOf(typed);
    return [link(gene, () => lookUp(query.value.slice(0, at) + gene + query.value.slice(at + typed.length))), " "];
  });
  return links.length ? ["Did you mean: ", ...links] : [];
}

/** @param {number[]} genes */
function geneTable(genes) {
  const leaves = [...Array(leafCount).keys()];
  const highest = genes.map((gene) => Math.max(...leaves.map((leaf) => expressionIn(gene, leaf).mean)));
  const rows = leaves.map((leaf) => [
    clusterLink(clusters[leaf].label),
    ...genes.map((gene, column) => expressionCell(expressionIn(gene, leaf), highest[column])),
  ]);
  return table(["Cluster", ...genes.map(geneHeading)], rows);
}

/** A symbol that several ids share needs its id too. @param {number} gene */
function geneHeading(gene) {
  const symbol = report.expression.genes[gene];
  return findGenes(symbol).length > 1 ? `${symbol} (${report.expression.ids[gene]})` : symbol;
}

/** @param {{ mean: number, share: number | null }} expression @param {number} highest */
function expressionCell({ mean, share }, highest) {
  const dot = make("span");
  dot.style.width = dot.style.height = `${18 * Math.sqrt(share ?? 1)}px`;
  dot.style.background = `hsl(5 75% ${97 - 65 * (highest > 0 ? Math.max(mean, 0) / highest : 0)}%)`;
  const figures = share === null ? mean.toFixed(2) : `${percent(share)}\n${mean.toFixed(2)}`;
  return make("span", {}, make("span", { className: "dot" }, dot), make("small", {}, figures));
}
