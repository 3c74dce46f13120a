// The report's clusters.

/** @type {ClusterReport} */
const report = JSON.parse(byId("report", HTMLScriptElement).text);
const clusters = report.clusters;
const positions = [...clusters.keys()];
const positionOf = new Map(clusters.map((cluster, position) => [cluster.label, position]));
/** The clusters that are in the tree, and have expression, come first. */
const leafCount = report.nodes.filter((node) => node.is_leaf).length;
/** @type {("discard" | "split")[]} */
const ACTIONS = ["discard", "split"];

/** An earlier name was a person's, so it goes before the lists'. Low quality gets neither. @param {number} position */
function proposalFor(position) {
  const { final_name, earlier_name, known_as, low_quality } = clusters[position];
  return final_name ?? (low_quality ? "" : (earlier_name ?? known_as ?? ""));
}

/** The others that only noise or a covariate divides it from. */
const twinsOf = clusters.map(({ twins }, position) =>
  positions.filter((other) => other !== position && twins !== null && clusters[other].twins === twins),
);

/** The others that only noise divides it from. @param {Cluster} cluster */
function piecesOf({ label, merged_as }) {
  return twinsOf[positionOf.get(label) ?? 0].filter((other) => clusters[other].merged_as === merged_as);
}

/** @param {number[]} some */
function labelsOf(some) {
  const labels = some.slice(0, 8).map((position) => clusters[position].label);
  return labels.join(", ") + (some.length > 8 ? ` and ${some.length - 8} more` : "");
}

/** Say briefly what to look at before a cluster is named. @param {Cluster} cluster */
function concerns(cluster) {
  const pieces = piecesOf(cluster);
  return [
    cluster.low_quality && "low quality",
    cluster.mixture_of && "doublets?",
    (pieces.length > 0 || cluster.verdict === "noise") && `merge with ${labelsOf(pieces) || cluster.closest}?`,
    cluster.split_from && `${cluster.explained_by} twin of ${cluster.split_from}`,
    cluster.explained_by && !cluster.split_from && `confounded with ${cluster.explained_by}`,
    cluster.is_of_one_batch && `mostly one ${report.batch_key}`,
    cluster.can_split && !cluster.low_quality && !cluster.mixture_of && "gap inside",
    cluster.verdict === null && "too small",
  ].flatMap((concern) => (concern ? [concern] : []));
}
