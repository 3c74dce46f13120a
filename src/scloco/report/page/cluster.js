// All that is known of the chosen cluster, in words.

function startCluster() {
  const name = byId("name", HTMLInputElement);
  const note = byId("note", HTMLTextAreaElement);
  name.addEventListener("input", () => edit(new Map([[chosen, { name: name.value }]])));
  note.addEventListener("input", () => edit(new Map([[chosen, { note: note.value }]])));

  function draw() {
    const cluster = clusters[chosen];
    byId("heading", HTMLElement).textContent = `${cluster.label} · ${counted(cluster.n_cells ?? cluster.cells)} cells`;
    show(name, entries[chosen].name);
    show(note, entries[chosen].note);
    const names = clusters.map((_, position) => nameOf(position));
    fill(byId("names", HTMLElement), ...[...new Set(names)].map((value) => value && make("option", { value })));
    const joined = clusters.filter((_, position) => position !== chosen && names[position] === names[chosen]);
    const withOthers = names[chosen] && joined.length;
    const labels = joined.map((other) => other.label).join(", ");
    byId("joined", HTMLElement).textContent = withOthers ? `This name joins it with ${labels}.` : "";
    fill(byId("evidence", HTMLElement), ...evidence(cluster));
  }
  changes.addEventListener("chosen", draw);
  changes.addEventListener("edited", draw);
}

/** @param {Cluster} cluster @returns {Child[]} */
function evidence(cluster) {
  if (!cluster.closest)
    return [make("p", { className: "notice" }, "It has too few cells to judge or to have markers.")];
  return [
    make("h3", {}, "Is it real?"),
    verdictInWords(cluster),
    ...flagsInWords(cluster),
    make("h3", {}, "Its markers"),
    !!cluster.lineage && aside(`It shares the genes of its branch: ${cluster.lineage.replaceAll(" > ", " › ")}.`),
    markerTable(cluster.markers, "In all others", "No gene is clearly higher here than in all other cells."),
    make("h3", {}, "What tells it from its neighbour, ", clusterLink(cluster.closest)),
    cluster.is_compared
      ? markerTable(cluster.against_closest, "In the neighbour", "No gene is clearly higher here than there.")
      : aside("The genes of these two were not compared."),
    aside(link("Put the two side by side", () => showView("compare"))),
    ...cluster.composition.flatMap(whoIsInIt),
    ...nameEvidence(cluster),
    ...setEvidence(cluster),
  ];
}

/** @param {Cluster} cluster */
function verdictInWords({ verdict, closest, borderline, replication }) {
  const [before, after] = {
    distinct: ["Distinct: few cells lie between it and any neighbour, even the closest, ", "."],
    continuous: ["Continuous: it really differs from ", ", but runs into it. Its border is a choice."],
    noise: ["Noise: nothing reproducible tells it from ", "."],
  }[verdict ?? "noise"];
  const doubt = borderline && " This verdict is borderline: other cells could give another, so let the biology decide.";
  const inNewBatch =
    typeof replication === "number" &&
    ` In a new batch the two are told apart ${percent(replication)} of the time (50% is chance).`;
  return make("p", {}, before, clusterLink(closest ?? ""), after, doubt, inNewBatch);
}

/** @param {Cluster} cluster */
function flagsInWords(cluster) {
  const merged = clusters.filter((other) => other !== cluster && other.merged_as === cluster.merged_as);
  /** @type {(Child[] | null | false | "")[]} */
  const flags = [
    cluster.mixture_of && [`It looks like doublets: two cells in a droplet, of ${cluster.mixture_of}.`],
    merged.length > 0 && [
      `Only noise divides it from ${merged.map((other) => other.label).join(", ")}. Give them one name.`,
    ],
    cluster.split_from && [
      `“${cluster.explained_by}” accounts for its split from `,
      clusterLink(cluster.split_from),
      ". Give them one name, unless that difference is what you study.",
    ],
    cluster.can_split && ["A gap runs through it, so it may hold two kinds of cell."],
  ];
  return flags.map((words) => words && make("p", { className: "notice" }, ...words));
}

/** @param {Composition} composition @returns {Child[]} */
function whoIsInIt({ column, values, n_present, n_values }) {
  const rows = values.map(([value, share]) => [value, meter(share)]);
  return [
    make("h3", {}, `Its cells by ${column}`),
    aside(`They come from ${n_present} of ${n_values}.`, n_present > values.length && " These are the largest."),
    table([column, "Share of the cluster"], rows),
  ];
}

/** @param {Cluster} cluster @returns {Child[]} */
function nameEvidence({ lists, known_as, unnamed_because }) {
  if (!lists?.length) return [];
  const shortened = (/** @type {string} */ genes) => {
    const all = genes.split(", ");
    return all.slice(0, 8).join(", ") + (all.length > 8 ? ` and ${all.length - 8} more` : "");
  };
  const rows = lists.map((list) => [
    list.chosen ? make("b", {}, `${list.name} ✓`) : list.name,
    meter(list.fit),
    make("span", {}, shortened(list.genes), list.missing && aside(`Not in the data: ${shortened(list.missing)}`)),
  ]);
  return [
    make("h3", {}, known_as ? `Why “${known_as}” is proposed` : `Why no name is proposed: ${unnamed_because}`),
    table(["List", "How far it is on", "Cells with each gene"], rows),
  ];
}

/** @param {Cluster} cluster @returns {Child[]} */
function setEvidence({ sets }) {
  if (!sets) return [];
  const heading = make("h3", {}, "Gene sets that hold it apart");
  if (!sets.length) return [heading, aside("No difference holds up in new cells, so no set has a share of one.")];
  const rows = sets.map((set) => [
    make("span", {}, set.gene_set.replaceAll("_", "_\u200b"), aside(set.genes)),
    meter(set.share, `± ${(100 * set.se).toFixed(1)}`),
    percent(set.expected),
  ]);
  return [
    heading,
    aside(
      `The share of its difference from ${sets[0].reference} that goes without the set. A programme has more genes than its list, so its true share can be larger.`,
    ),
    table(["Set, and its main genes", "Share", "Random set"], rows),
  ];
}
