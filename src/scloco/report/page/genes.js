// Any genes, in every cluster.

function startGenes() {
  on(["genes", "edited", "view"], drawGenes);
  on(["chosen"], markChosenRow);
}

function drawGenes() {
  if (view !== "genes") return;
  const genes = genesInView();
  const meaning = hasShares()
    ? "Each cluster's share of cells with the gene, and below that its mean. A larger dot means more cells, and a darker one a higher mean."
    : "Each cluster's mean of the scaled values. A darker square is a higher mean.";
  const explanation = genes.length ? meaning : "Type a gene in the search box, or paste a list there.";
  fill(
    byId("found", HTMLElement),
    aside(explanation),
    genes.length > 0 && make("div", { className: "wide" }, geneGrid(genes)),
    genes.length > 0 && downloadLink("genes by cluster", () => geneValues(genes)),
  );
  markChosenRow();
}

function markChosenRow() {
  for (const [position, row] of byId("found", HTMLElement).querySelectorAll("tbody tr").entries()) {
    row.classList.toggle("chosen", position === chosen);
  }
}

/** @param {number[]} genes */
function geneGrid(genes) {
  const highest = genes.map(highestMean);
  const rows = clusters.map(({ label }, position) => [
    clusterLink(label),
    ...genes.map((gene, column) =>
      position < leafCount ? expressionCell(expressionIn(gene, position), highest[column]) : aside("too few cells"),
    ),
  ]);
  return grid(["Cluster", ...genes.map(geneLink)], rows);
}

/** @param {number[]} genes @returns {Value[][]} */
function geneValues(genes) {
  const rows = genes.flatMap((gene) =>
    clusters.map(({ label }, position) => {
      const { share, mean } = position < leafCount ? expressionIn(gene, position) : { share: null, mean: null };
      return [geneHeading(gene), label, nameOf(position), share, mean && Number(mean.toFixed(2))];
    }),
  );
  return [["Gene", "Cluster", "Name", "Share of cells", "Mean"], ...rows];
}

/** @param {{ mean: number, share: number | null }} expression @param {number} highest */
function expressionCell({ mean, share }, highest) {
  const dot = make("span", { className: share === null ? "square" : "" });
  dot.style.width = dot.style.height = `${18 * Math.sqrt(share ?? 1)}px`;
  dot.style.background = SHADES[Math.round((SHADE_COUNT - 1) * (highest > 0 ? Math.max(mean, 0) / highest : 0))];
  const written = share === null ? mean.toFixed(2) : `${percent(share)}\n${mean.toFixed(2)}`;
  return make("span", {}, make("span", { className: "dot" }, dot), make("small", {}, written));
}
