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
from scloco.audit.merging import merge_noise, merge_populations
from scloco.audit.pairs import DOUBT, Pair, Verdict
from scloco.audit.replication import replication
from scloco.audit.splitting import has_inner_gap

#: Each cluster is compared with its rival, and with this many of its nearest.
N_NEIGHBOURS = 3
#: Too little can be shown with fewer cells, so they count against no larger cluster.
FULL_WEIGHT_CELLS = 10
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
    agreement: Array  #: with `closest`, like the next
    border_density: Array
    noise_group: Array  #: the largest of the clusters that it differs from by noise alone
    merge_into: Array  #: the largest cluster of its population
    can_split: Array
    mixture_of: Array  #: clusters x 2
    replication: Array | None  #: the AUROC against `closest` in a held-out batch; None without batches, like the next
    n_batches: Array | None = None  #: those that hold enough of its cells

    def look_up(self, column: Array, clusters: Array) -> Array:
        """Return some clusters' entries in one of the arrays."""
        return column[np.searchsorted(self.clusters, clusters)]

    def renumbered(self, numbers: Array) -> "Audit":
        """Give the clusters, which are numbered from 0, other numbers."""
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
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
    distances = cdist(cells.centres / cells.spread, cells.centres / cells.spread)
    comparisons = Comparisons(cells, executor)
    weight = np.minimum(sizes, FULL_WEIGHT_CELLS)

    _compare_neighbours(comparisons, confusion, distances, weight)
    parents = likely_parents(cells)
    parents[on_a_gradient(comparisons, parents)] = -1
    # Doublets bridge the gap between their parents, which is there all the same.
    weight[parents[:, 0] >= 0] = 0
    rivals = _compare_neighbours(comparisons, confusion, distances, weight)

    noise_group = merge_noise(comparisons, sizes)
    merge_into = merge_populations(comparisons, noise_group, sizes, weight)

    judged = [_judge(comparisons, cluster, weight) for cluster in clusters]
    closest = np.array([each.closest for each in judged])
    explained_by, split_from = _explain(cells, comparisons, closest, rivals, distances)
    with_closest = [comparisons[cluster, closest[cluster]] for cluster in clusters]
    with_rival = [comparisons[cluster, rivals[cluster]] for cluster in clusters]
    halves = executor.map(lambda pair: pair.halves or Halves.measure(cells, pair.sides), with_closest)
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
        noise_group=noise_group,
        merge_into=merge_into,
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


def _judge(comparisons: Comparisons, cluster: int, weight: Array) -> _Judgement:
    """Give a cluster the verdict of the neighbour that it is hardest to tell from."""
    neighbours = _that_count(comparisons.partners(cluster), cluster, weight)
    pairs = {int(neighbour): comparisons[cluster, neighbour] for neighbour in neighbours}
    closest = min(pairs, key=lambda neighbour: _strength(pairs[neighbour]))
    at_worst = min(pair.verdict(DOUBT) for pair in pairs.values())
    at_best = min(pair.verdict(-DOUBT) for pair in pairs.values())
    return _Judgement(closest, pairs[closest].verdict(), borderline=at_worst != at_best)


def _strength(pair: Pair) -> tuple[Verdict, float]:
    """Order pairs by their verdicts; then gaps by how empty they are, and other pairs by their separation."""
    return pair.verdict(), -pair.density.value if pair.has_gap() else pair.best_separation


def _compare_neighbours(comparisons: Comparisons, confusion: Array, distances: Array, weight: Array) -> Array:
    """Compare each cluster with its rival and its nearest, and return the rivals."""
    rivals = []
    pairs = []
    for cluster in range(len(weight)):
        others = np.delete(np.arange(len(weight)), cluster)
        others = _that_count(others, cluster, weight)
        by_distance = others[np.argsort(distances[cluster, others], kind="stable")]
        # Where no cell is mistaken, the nearest cluster is the rival.
        rival = by_distance[confusion[cluster, by_distance].argmax()]
        rivals.append(rival)
        pairs += [(cluster, other) for other in (rival, *by_distance[:N_NEIGHBOURS])]
    comparisons.measure(pairs)
    return np.array(rivals)


def _that_count(others: Array, cluster: int, weight: Array) -> Array:
    """Keep the others that weigh as much as a cluster, if there are any."""
    heavy_enough = others[weight[others] >= weight[cluster]]
    return heavy_enough if len(heavy_enough) else others
