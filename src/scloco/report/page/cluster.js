// All that is known of the chosen cluster, in words.

function startCluster() {
  on(["chosen", "edited"], () => fill(byId("evidence", HTMLElement), ...evidence(clusters[chosen])));
}

/** @param {Cluster} cluster @returns {Child[]} */
function evidence(cluster) {
  const { label, closest, earlier, composition } = cluster;
  const earlierNames = earlier ? sharesOf(label, "What its cells were called", earlier) : [];
  const members = [
    ...composition.flatMap((each) => sharesOf(label, `Its cells by ${each.column}`, each)),
    ...measuresOf(cluster),
  ];
  if (!closest) return [notice("It has too few cells to judge or to have markers."), ...earlierNames, ...members];
  const pair = [chosen, positionOf.get(closest) ?? 0];
  const againstClosest = cluster.pairs.find(({ reference }) => reference === closest);
  return [
    ...earlierNames,
    make("h3", {}, "Is it real?"),
    verdictInWords(cluster),
    ...flagsInWords(cluster),
    qualityInWords(cluster),
    make("h3", {}, "Its markers"),
    !!cluster.branch_genes &&
      aside(`It shares the genes of its branch: ${cluster.branch_genes.replaceAll(" > ", " › ")}.`),
    cluster.markers.genes.length
      ? markerTable(`markers of ${label}`, cluster.markers, "all other cells", "In all others")
      : aside("No gene passed the test against all other cells."),
    make("h3", {}, "What tells it from its closest cluster, ", clusterLink(closest)),
    againstClosest?.genes.length
      ? markerTable(`${label} against ${closest}`, againstClosest, closest, "In the closest")
      : aside(againstClosest ? "No gene passed the test against it." : "The genes of these two were not tested."),
    aside(link("Put the two side by side", () => compare(pair[0], pair[1]))),
    ...members,
    ...nameEvidence(cluster),
    ...setEvidence(cluster),
  ];
}

/** @param {Cluster} cluster */
function qualityInWords({ genes_per_cell, mito_share }) {
  if (genes_per_cell === null) return null;
  const usual = (/** @type {"genes_per_cell" | "mito_share"} */ measure) =>
    median(clusters.flatMap((each) => each[measure] ?? []));
  const mito =
    mito_share !== null && `, and ${finePercent(mito_share)} mitochondrial RNA (${finePercent(usual("mito_share"))})`;
  const genes = `${counted(Math.round(genes_per_cell))} genes (a usual cluster's has ${counted(Math.round(usual("genes_per_cell")))})`;
  return make("p", {}, `Its typical cell has ${genes}`, mito, ".");
}

/** @param {Cluster} cluster */
function measuresOf({ medians }) {
  return medians.map(
    (value, number) => value !== null && aside(`Its median ${report.measurements[number]} is ${figures(value)}.`),
  );
}

/** @param {Cluster} cluster */
function verdictInWords({ verdict, closest, borderline, replication }) {
  const [before, after] = {
    distinct: ["Distinct: few cells lie between it and any other cluster, even the closest, ", "."],
    continuous: ["Continuous: it really differs from ", ", but runs into it. Its border is a choice."],
    noise: ["Noise: nothing reproducible tells it from ", "."],
  }[verdict ?? "noise"];
  const doubt = borderline && " With this many cells the verdict is a close call, so let the biology decide.";
  const inNewBatch =
    typeof replication === "number" &&
    ` In a ${report.batch_key} that was left out, a classifier separates the two with an AUROC of ${replication.toFixed(2)} (0.5 is chance, and 1 is perfect).`;
  return make("p", {}, before, clusterLink(closest ?? ""), after, doubt, inNewBatch);
}

/** @param {Cluster} cluster */
function flagsInWords(cluster) {
  const merged = piecesOf(cluster);
  const batch = `one ${report.batch_key}${cluster.mostly_from ? `, ${cluster.mostly_from}` : ""}`;
  return [
    cluster.low_quality &&
      notice("It looks like damaged cells or empty droplets, with no genes of its own. Look at it, and discard it."),
    cluster.mixture_of && notice(`It looks like doublets: two cells in a droplet, of ${cluster.mixture_of}.`),
    merged.length > 0 && notice(`Only noise divides it from ${labelsOf(merged)}. Give them one name.`),
    cluster.split_from &&
      notice(
        "It is a twin of ",
        clusterLink(cluster.split_from),
        `: they are one type that “${cluster.explained_by}” has split. Give them one name, or counts by name will show a change that is not there.`,
      ),
    cluster.explained_by &&
      !cluster.split_from &&
      notice(
        `It is confounded with “${cluster.explained_by}”: it differs from a similar cluster in that too, which could be what sets them apart. That is no reason to merge it.`,
      ),
    cluster.is_of_one_batch && notice(`Most of its cells come from ${batch}. That alone is no reason to merge it.`),
    cluster.can_split &&
      notice(
        "A gap runs through it, so it may hold two kinds of cell.",
        make("span", { className: "editing" }, " You can ask for a split."),
      ),
  ];
}

/** @param {string} label @param {string} heading @param {Composition} composition @returns {Child[]} */
function sharesOf(label, heading, { column, values, n_present, n_values }) {
  /** @type {Column<[string, number]>[]} */
  const columns = [{ heading: column, value: (row) => row[0] }, shareColumn("Share of the cluster", (row) => row[1])];
  return [
    make("h3", {}, heading),
    aside(
      `Of the ${n_values} values in the data, it has ${n_present}.`,
      n_present > values.length && " These are the largest.",
    ),
    n_present > 0 && table(`${label} by ${column}`, columns, values),
  ];
}

/** @param {Cluster} cluster @returns {Child[]} */
function nameEvidence({ label, lists, known_as, unnamed_because }) {
  if (!lists?.length) return [];
  const shortened = (/** @type {string} */ genes) => {
    const all = genes.split(", ");
    return all.slice(0, 8).join(", ") + (all.length > 8 ? ` and ${all.length - 8} more` : "");
  };
  /** @type {Column<ListFit>[]} */
  const columns = [
    {
      heading: "List",
      value: ({ name }) => name,
      draw: ({ name, chosen }) => (chosen ? make("b", {}, `${name} ✓`) : name),
    },
    { heading: "Score", value: ({ score }) => score, draw: ({ score }) => (score ? score.toFixed(1) : "no fit") },
    shareColumn("How far it is on", ({ fit }) => fit),
    {
      heading: "Cells with each gene",
      value: ({ genes }) => genes,
      draw: ({ genes, missing }) =>
        make("span", {}, shortened(genes), missing && aside(`Not in the data: ${shortened(missing)}`)),
    },
  ];
  return [
    make(
      "h3",
      {},
      known_as ? `Why the lists propose “${known_as}”` : `Why the lists propose no name: ${unnamed_because}`,
    ),
    table(`lists in ${label}`, columns, lists),
    aside("The score says how far a list beats random genes, in standard deviations. Under 5 it is weak."),
  ];
}

/** @param {Cluster} cluster @returns {Child[]} */
function setEvidence({ label, sets }) {
  if (!sets) return [];
  const heading = make("h3", {}, "Gene sets that hold it apart");
  if (!sets.length) return [heading, aside("No set was shown to carry more of its difference than random genes do.")];
  /** @type {Column<SetShare>[]} */
  const columns = [
    {
      heading: "Set",
      value: (set) => set.gene_set,
      draw: (set) => make("span", {}, set.gene_set.replaceAll("_", "_\u200b"), aside(set.genes)),
    },
    shareColumn("Share", (set) => set.share),
    shareColumn("Random sets reach", (set) => set.random_high),
  ];
  return [
    heading,
    aside(
      `The share of its difference from ${sets[0].reference} that goes without the set. A programme has more genes than its list, so its true share can be larger.`,
    ),
    table(`gene sets of ${label}`, columns, sets),
  ];
}
