// Two clusters side by side.

const GENES_EACH_WAY = 10;
/** Added to a gene's spread, so that one in a few cells does not lead. */
const LEAST_SPREAD = 0.1;
let beside = 0;

/** @param {number} first @param {number} second */
function compare(first, second) {
  choose(first);
  beside = second;
  showView("compare");
}

function startCompare() {
  const first = byId("first", HTMLSelectElement);
  const second = byId("second", HTMLSelectElement);
  first.addEventListener("change", () => choose(first.selectedIndex));
  second.addEventListener("change", () => compare(chosen, second.selectedIndex));
  on(["chosen"], () => {
    // While the two are in view, the second stays, so that one cluster can be held against several.
    if (view !== "compare" || beside === chosen) beside = positionOf.get(clusters[chosen].closest ?? "") ?? 0;
  });
  on(["chosen", "edited", "genes", "view"], () => {
    if (view !== "compare") return;
    for (const select of [first, second]) fill(select, ...positions.map((each) => make("option", {}, titleOf(each))));
    first.selectedIndex = chosen;
    second.selectedIndex = beside;
    fill(byId("pair", HTMLElement), ...comparison([chosen, beside]));
  });
}

/** @param {number[]} pair @returns {Child[]} */
function comparison(pair) {
  if (pair[0] === pair[1]) return [notice("Choose two different clusters.")];
  const fact = (/** @type {string} */ heading, /** @type {(cluster: Cluster) => string} */ of) => [
    heading,
    ...pair.map((position) => of(clusters[position])),
  ];
  const facts = grid(
    ["", ...pair.map((position) => clusters[position].label)],
    [
      fact("Cells", (cluster) => counted(cluster.cells)),
      fact("Closest", (cluster) => cluster.closest ?? "–"),
      fact("Flags", (cluster) => concerns(cluster).join(", ") || "–"),
    ],
  );
  if (Math.max(...pair) >= leafCount) return [facts, notice("One of them has too few cells to compare their genes.")];
  const own = listedGenes.length ? [make("h3", {}, "Your genes"), pairTable("your genes", listedGenes, pair)] : [];
  return [facts, ...own, ...higherIn(pair[0], pair[1], pair), ...higherIn(pair[1], pair[0], pair)];
}

/** @param {number} position @param {number} other @param {number[]} pair */
function higherIn(position, other, pair) {
  const { label, against_closest, against_sibling } = clusters[position];
  const title = `Higher in ${label} than in ${clusters[other].label}`;
  const tested = [against_closest, against_sibling].find((markers) => markers[0]?.reference === clusters[other].label);
  const genes = tested?.slice(0, GENES_EACH_WAY).map(geneOf) ?? largestDifferences(position, other);
  const pooled = report.batch_key ? ` It pools every ${report.batch_key}.` : "";
  const isNoise = clusters[position].merged_as === clusters[other].merged_as;
  const basis = tested
    ? `These genes passed a test between the two. ${howTested(tested[0])}`
    : `A plain difference of means, with no test.${pooled}${isNoise ? " Only noise divides these two." : ""}`;
  return [make("h3", {}, title), aside(basis), genes.length ? pairTable(title, genes, pair) : aside("No gene is.")];
}

/** The genes whose means differ by the most standard deviations. @param {number} position @param {number} other */
function largestDifferences(position, other) {
  const effects = geneNames.map((_, gene) => {
    const [here, there] = [expressionIn(gene, position), expressionIn(gene, other)];
    return (here.mean - there.mean) / (Math.sqrt((varianceOf(here) + varianceOf(there)) / 2) + LEAST_SPREAD);
  });
  const higher = [...effects.keys()].filter((gene) => effects[gene] > 0);
  return higher.sort((first, second) => effects[second] - effects[first]).slice(0, GENES_EACH_WAY);
}

/**
 * The file has no variances. Log values are about zero or one level, and spread by about a half around that.
 * @param {{ mean: number, share: number | null }} expression
 */
function varianceOf({ mean, share }) {
  if (share === null) return 1;
  return share && (mean ** 2 * (1 - share)) / share + share / 4;
}

/** @param {string} title @param {number[]} genes @param {number[]} pair */
function pairTable(title, genes, pair) {
  const [first, second] = pair.map((position) => clusters[position].label);
  const cellsOf = (/** @type {number} */ gene) =>
    pair.map((position) => {
      const { share, mean } = expressionIn(gene, position);
      return share === null ? mean.toFixed(2) : meter(share, ` · ${mean.toFixed(2)}`);
    });
  const values = () => geneValues(genes).filter((row, number) => !number || row[1] === first || row[1] === second);
  const rows = genes.map((gene) => [geneLink(gene), ...cellsOf(gene)]);
  return make("div", {}, grid(["Cells with it · mean", first, second], rows), downloadLink(title, values));
}
