"""A verdict on each cluster, from its comparisons with its neighbours."""

from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from scloco._execution import Executor
from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.comparisons import Comparisons
from scloco.audit.covariates import Explainer
from scloco.audit.discriminant import confusion_of
from scloco.audit.doublets import likely_parents, on_a_gradient
from scloco.audit.halves import Halves
from scloco.audit.merging import merge_noise
from scloco.audit.neighbours import compare_neighbours, those_that_count, who_counts
from scloco.audit.pairs import DOUBT, Pair, Verdict
from scloco.audit.populations import JudgedTree, judge_tree
from scloco.audit.replication import replication
from scloco.audit.splitting import has_inner_gap

# The fields of an audit that name other clusters, or none by -1.
_LINKS = ("confused_with", "closest", "split_from", "merge_into", "noise_group", "mixture_of")


@dataclass(frozen=True)
class Audit:
    """Arrays over the clusters."""

    clusters: Array  #: their numbers, in rising order
    sizes: Array  #: in the input
    confusion: Array  #: clusters x clusters: the share of a row's cells that is taken for each column
    confused_with: Array  #: the rival
    separation: Array  #: d' from the rival
    explained_by: Array  #: the covariate that split it from another cluster, or -1
    split_from: Array  #: that cluster
    closest: Array  #: the neighbour that decides the verdict
    verdict: Array
    borderline: Array
    agreement: Array  #: with `closest`, like the next four
    inner_agreement: Array
    border_density: Array
    border_separation: Array  #: d' along the line on which the density is measured
    gene_separation: Array  #: d' by the halves of the genes
    noise_group: Array  #: the largest of the clusters that it differs from by noise alone
    merge_into: Array  #: the largest cluster of its population
    can_split: Array
    mixture_of: Array  #: clusters x 2
    tree: JudgedTree  #: whose leaves keep the numbers that the clusters have in the sample
    replication: Array | None  #: the AUROC against `closest` in a held-out batch; None without batches, like the next
    n_batches: Array | None = None  #: those that hold enough of its cells

    def look_up(self, column: Array, clusters: Array) -> Array:
        """Return some clusters' entries in one of the arrays."""
        return column[np.searchsorted(self.clusters, clusters)]

    def renumbered(self, numbers: Array) -> "Audit":
        """Give the clusters, which are numbered from 0, other numbers."""
        columns = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "tree"}
        new_numbers = np.append(numbers, -1)  # the last serves the link -1
        for name in ("clusters", *_LINKS):
            columns[name] = new_numbers[columns[name]]
        order = np.argsort(numbers)
        columns["confusion"] = self.confusion[:, order]
        return replace(self, **{name: values[order] for name, values in columns.items() if values is not None})


def audit_clusters(cells: Cells, sizes: Array, executor: Executor) -> Audit:
    """Judge each cluster. `sizes` are those in the input, of which `cells` may be a sample."""
    clusters = range(len(sizes))
    can_split = executor.map(partial(has_inner_gap, cells), clusters)
    confusion = confusion_of(cells.labels, cells.decisions(cells.coordinates))
    centres = cells.centres / cells.spread
    distances = cdist(centres, centres)
    comparisons = Comparisons(cells, sizes, executor)
    counts = who_counts(sizes)

    compare_neighbours(comparisons, confusion, distances, counts)
    parents = likely_parents(cells, counts)
    parents[on_a_gradient(comparisons, parents)] = -1
    # Doublets bridge the gap between their parents, which is there all the same.
    is_doublets = parents[:, 0] >= 0
    counts[np.ix_(~is_doublets, is_doublets)] = False
    rivals = compare_neighbours(comparisons, confusion, distances, counts)

    noise_group = merge_noise(comparisons, sizes, centres)
    tree = judge_tree(cells, comparisons, noise_group, distances)

    judged = [_judge(comparisons, cluster, counts[cluster]) for cluster in clusters]
    closest = np.array([each.closest for each in judged])
    explained_by, split_from = _explain(cells, comparisons, closest, rivals, distances)
    with_closest = [comparisons[cluster, closest[cluster]] for cluster in clusters]
    with_rival = [comparisons[cluster, rivals[cluster]] for cluster in clusters]
    halves = list(executor.map(lambda pair: pair.halves or Halves.measure(cells, pair.sides), with_closest))
    return Audit(
        clusters=np.array(clusters),
        sizes=sizes,
        confusion=confusion.astype(np.float32),
        confused_with=rivals,
        separation=np.array([pair.separation.value for pair in with_rival]),
        explained_by=explained_by,
        split_from=split_from,
        closest=closest,
        verdict=np.array([each.verdict for each in judged]),
        borderline=np.array([each.borderline for each in judged]),
        agreement=np.array([each.agreement.value for each in halves]),
        border_density=np.array([pair.density.value for pair in with_closest]),
        inner_agreement=np.array([each.inner_agreement for each in halves]),
        border_separation=np.array([pair.separation.value for pair in with_closest]),
        gene_separation=np.array([each.separation for each in halves]),
        noise_group=noise_group,
        merge_into=tree.heads(sizes),
        tree=tree,
        can_split=np.array(list(can_split)),
        mixture_of=parents,
        replication=None if cells.batches is None else _replicate(cells, closest, executor),
    )


def _explain(
    cells: Cells, comparisons: Comparisons, closest: Array, rivals: Array, distances: Array
) -> tuple[Array, Array]:
    """Return, for each cluster, a covariate that split it from another, and that other."""
    explainer = Explainer(cells, comparisons)
    covariates = np.full(cells.n_clusters, -1)
    others = np.full(cells.n_clusters, -1)
    for cluster in range(cells.n_clusters):
        partners = comparisons.partners(cluster)
        nearest_first = partners[np.argsort(distances[cluster, partners], kind="stable")]
        hardest = [closest[cluster], rivals[cluster]]
        covariates[cluster], others[cluster] = explainer.explain(cluster, hardest, list(nearest_first))
    return covariates, others


def _replicate(cells: Cells, closest: Array, executor: Executor) -> Array:
    """Return each cluster's AUROC against its closest in held-out batches. Two that are each other's share one."""
    pairs = [(min(pair), max(pair)) for pair in enumerate(closest)]
    distinct_pairs = sorted(set(pairs))
    aurocs = dict(
        zip(distinct_pairs, executor.map(lambda pair: replication(cells, *pair), distinct_pairs), strict=True)
    )
    return np.array([aurocs[pair] for pair in pairs])


@dataclass(frozen=True)
class _Judgement:
    closest: int
    verdict: Verdict
    borderline: bool


def _judge(comparisons: Comparisons, cluster: int, counts: Array) -> _Judgement:
    """Give a cluster the verdict of the neighbour that it is hardest to tell from."""
    neighbours = those_that_count(comparisons.partners(cluster), counts)
    pairs = {int(neighbour): comparisons[cluster, neighbour] for neighbour in neighbours}
    closest = min(pairs, key=lambda neighbour: _strength(pairs[neighbour]))
    at_worst = min(pair.verdict(DOUBT) for pair in pairs.values())
    at_best = min(pair.verdict(-DOUBT) for pair in pairs.values())
    return _Judgement(closest, pairs[closest].verdict(), borderline=at_worst != at_best)


def _strength(pair: Pair) -> tuple[Verdict, float]:
    return pair.verdict(), pair.best_separation
