"""A verdict on each cluster, from its comparisons with its neighbours."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import softmax

from scloco._execution import Executor
from scloco._typing import Array
from scloco.audit.causes import best_covariate, has_inner_gap, likely_parents
from scloco.audit.cells import Cells
from scloco.audit.discriminant import confusion_of
from scloco.audit.merging import Comparisons, merge_noise, merge_populations
from scloco.audit.pairs import DISTINCT, DOUBT, Halves
from scloco.data.matrix import indicator

#: Each cluster is compared with its rival, and with this many of its nearest.
N_NEIGHBOURS = 3
MIN_FIRM_CELLS = 10


@dataclass(frozen=True)
class Audit:
    """Arrays over the clusters. Those in `LINKS` name other clusters, or none by -1."""

    LINKS = ("confused_with", "closest", "merge_into", "noise_group", "mixture_of")

    own_probability: Array  #: of each cell's label, held out
    confusion: Array  #: clusters x clusters: the share of a row's cells that is taken for each column
    confused_with: Array  #: the rival
    separation: Array  #: d' from the rival
    explained_by: Array  #: the covariate behind the split from the rival, or -1
    closest: Array  #: the neighbour that decides the verdict
    verdict: Array
    borderline: Array
    agreement: Array  #: with `closest`, like the next
    border_density: Array
    noise_group: Array  #: the largest cluster of those that only noise parts from it
    merge_into: Array  #: the largest cluster of those that no gap parts from it
    can_split: Array
    mixture_of: Array  #: clusters x 2


def audit_clusters(cells: Cells, sizes: Array, executor: Executor) -> Audit:
    """Judge each cluster. `sizes` are those in the input, of which `cells` may be a sample."""
    labels, n_clusters = cells.labels, len(sizes)
    everyone = range(n_clusters)
    can_split = executor.map(partial(has_inner_gap, cells), everyone)
    decisions = cells.decisions(cells.coordinates)
    confusion = confusion_of(labels, decisions)
    distances = _centre_distances(cells.coordinates, labels)
    # Where no cell is mistaken, the nearest cluster is the rival.
    by_confusion = np.lexsort([distances, np.diag(np.full(n_clusters, np.inf)) - confusion])[:, :-1]
    nearest = np.argsort(distances, axis=1)[:, :-1]
    comparisons, parents = Comparisons(cells, executor), likely_parents(cells, n_clusters)
    # Too little can be shown with a few cells, so they count against no larger cluster.
    standing = np.minimum(sizes, MIN_FIRM_CELLS)

    def counting(k: int, candidates: Array) -> Array:
        counted = candidates[standing[candidates] >= standing[k]]
        return counted if len(counted) else candidates

    def compare_neighbours() -> Array:
        rivals = np.array([counting(k, by_confusion[k])[0] for k in everyone])
        comparisons.measure((k, j) for k in everyone for j in (rivals[k], *counting(k, nearest[k])[:N_NEIGHBOURS]))
        return rivals

    compare_neighbours()
    parents[_on_a_gradient(comparisons, parents)] = -1
    # Doublets bridge the gap between their parents, which is there all the same.
    standing[parents[:, 0] >= 0] = 0
    rivals = compare_neighbours()
    noise_group = merge_noise(comparisons, sizes)
    merge_into = merge_populations(comparisons, noise_group, sizes, standing, distances)

    keys = np.array(list(comparisons.pairs))
    neighbours = [counting(k, keys[:, ::-1][keys == k]) for k in everyone]

    def weakness(k: int, other: int) -> tuple[int, float]:
        pair = comparisons[k, other]
        return pair.verdict(), -pair.density.value if pair.has_gap() else pair.best_separation

    def verdicts(doubt: float) -> Array:
        return np.array([min(comparisons[k, j].verdict(doubt) for j in neighbours[k]) for k in everyone])

    closest = np.array([min(neighbours[k], key=partial(weakness, k)) for k in everyone])
    deciding, with_rival = ([comparisons[k, others[k]] for k in everyone] for others in (closest, rivals))
    halves = executor.map(lambda pair: pair.halves or Halves.measure(cells, pair.chosen, pair.second), deciding)
    return Audit(
        own_probability=softmax(decisions, axis=1)[np.arange(len(labels)), labels],
        confusion=confusion,
        confused_with=rivals,
        separation=np.array([pair.separation.value for pair in with_rival]),
        explained_by=np.array(
            [best_covariate(cells, pair.chosen, pair.second, gap=pair.verdict() == DISTINCT) for pair in with_rival]
        ),
        closest=closest,
        verdict=verdicts(0),
        borderline=verdicts(DOUBT) != verdicts(-DOUBT),
        agreement=np.array([each.agreement.value for each in halves]),
        border_density=np.array([pair.density.value for pair in deciding]),
        noise_group=noise_group,
        merge_into=merge_into,
        can_split=np.array(list(can_split)),
        mixture_of=parents,
    )


def _on_a_gradient(comparisons: Comparisons, parents: Array) -> Array:
    """Mark the blends whose parents no gap parts: the middle of a gradient is a blend of its ends, too."""
    blends = np.flatnonzero(parents[:, 0] >= 0)
    comparisons.measure((k, parent) for k in blends.tolist() for parent in parents[k])
    comparisons.measure(parents[blends])
    links = np.zeros((len(parents), len(parents)), bool)
    for pair, evidence in comparisons.pairs.items():
        links[pair] = evidence.verdict() != DISTINCT
    stretch = connected_components(links, directed=False)[1]
    return stretch[parents[:, 0]] == stretch[parents[:, 1]]


def _centre_distances(scores: Array, labels: Array) -> Array:
    members = indicator(labels, labels.max() + 1)
    centres = members.T @ scores / members.sum(axis=0)[:, None]
    spread = np.maximum((scores - centres[labels]).std(axis=0), 1e-3 * scores.std() + 1e-30)
    return cdist(centres / spread, centres / spread) + np.diag(np.full(len(centres), np.inf))
