// Two clusters side by side.

function startCompare() {
  const first = byId("first", HTMLSelectElement);
  const second = byId("second", HTMLSelectElement);
  first.addEventListener("change", () => choose(first.selectedIndex));
  second.addEventListener("change", drawPair);
  changes.addEventListener("edited", () => {
    for (const select of [first, second]) {
      const index = select.selectedIndex;
      fill(select, ...clusters.map((_, position) => make("option", {}, titleOf(position))));
      select.selectedIndex = index;
    }
    drawPair();
  });
  changes.addEventListener("chosen", () => {
    // While the two are in view, the second stays, so that one cluster can be held against several.
    const keepsSecond = !byId("compare", HTMLElement).hidden && second.selectedIndex !== chosen;
    first.selectedIndex = chosen;
    if (!keepsSecond) second.selectedIndex = positionOf.get(clusters[chosen].closest ?? "") ?? 0;
    drawPair();
  });
}

function drawPair() {
  if (byId("compare", HTMLElement).hidden) return;
  const pair = [chosen, byId("second", HTMLSelectElement).selectedIndex];
  const labels = pair.map((position) => clusters[position].label);
  const fact = (/** @type {string} */ heading, /** @type {(cluster: Cluster) => string} */ of) => [
    heading,
    ...pair.map((position) => of(clusters[position])),
  ];
  const facts = [
    fact("Cells", (cluster) => counted(cluster.n_cells ?? cluster.cells)),
    fact("Verdict", verdictInBrief),
    fact("Closest", (cluster) => cluster.closest ?? "–"),
    fact("Needs a decision", (cluster) => concerns(cluster).join(", ") || "–"),
  ];
  const canCompare = pair[0] !== pair[1] && Math.max(...pair) < leafCount;
  fill(
    byId("pair", HTMLElement),
    make("h3", {}, "At a glance"),
    table(["", ...labels], facts),
    ...(canCompare ? [...genesOf(pair[0], pair), ...genesOf(pair[1], pair)] : []),
  );
}

/** One side's genes in both: those found against the other if the two were compared. @param {number} position @param {number[]} pair */
function genesOf(position, pair) {
  const cluster = clusters[position];
  const labels = pair.map((each) => clusters[each].label);
  const other = labels[1 - pair.indexOf(position)];
  const direct = [...cluster.against_closest, ...cluster.against_sibling].filter(
    (marker) => marker.reference === other,
  );
  const { genes, ids } = report.expression;
  const markers = direct.length ? direct : cluster.markers;
  const found = markers.map((marker) => (marker.gene_id ? ids.indexOf(marker.gene_id) : genes.indexOf(marker.gene)));
  const rows = [...new Set(found)]
    .filter((gene) => gene >= 0)
    .map((gene) => [
      link(geneHeading(gene), () => lookUp(genes[gene])),
      ...pair.map((each) => meter(expressionIn(gene, each).share, `· ${expressionIn(gene, each).mean.toFixed(2)}`)),
    ]);
  return [
    make(
      "h3",
      {},
      direct.length
        ? `Higher in ${cluster.label} than in ${other}`
        : `Markers of ${cluster.label} against all other cells`,
    ),
    rows.length ? table(["Gene: cells with it · mean", ...labels], rows) : aside("It has none."),
  ];
}
