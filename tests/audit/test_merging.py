"""Which groups join, and which branches have a gap, given their evidence."""

from dataclasses import replace

import numpy as np
import pytest

from scloco._base.execution import executing
from scloco.audit.cells import Sides
from scloco.audit.comparisons import Comparisons
from scloco.audit.gaps import Estimate
from scloco.audit.halves import Halves
from scloco.audit.merging import Merger
from scloco.audit.neighbours import who_counts
from scloco.audit.pairs import DOUBT, Pair, Verdict
from scloco.audit.populations import judge_forks
from scloco.tree import Tree


def pair(separation, agreement=0.8, density=1.0, n_cells=150):
    sides = Sides.of(np.arange(n_cells), np.arange(n_cells))
    return Pair(sides, Estimate(separation, 0), Estimate(density, 0.1), Halves(Estimate(agreement, 0), 0, separation))


GAP = pair(6, density=0.1)
NO_GAP = pair(2)


@pytest.fixture
def measured():
    """Make comparisons that look their evidence up by the two groups, as in "01|2"."""
    with executing(1) as executor:

        def make(evidence):
            comparisons = Comparisons(None, None, executor)
            comparisons._compare = lambda groups: evidence["|".join("".join(map(str, group)) for group in groups)]
            return comparisons

        yield make


def heads(comparisons, sizes, doubt=0):
    return list(Merger(comparisons, np.array(sizes), np.eye(len(sizes)), doubt).heads(np.full((len(sizes),) * 2, True)))


@pytest.mark.parametrize(("with_the_group", "expected"), [(NO_GAP, [0, 0, 2]), (pair(0.7, 0), [0, 0, 0])])
def test_a_small_cluster_that_is_noise_to_two_others_joins_them_only_if_they_are(measured, with_the_group, expected):
    comparisons = measured({"0|1": pair(0.5, 0), "1|2": pair(0.6, 0), "01|2": with_the_group})
    comparisons.measure([(0, 1), (1, 2)])
    assert heads(comparisons, [200, 12, 100]) == expected


def test_a_group_that_grew_is_compared_with_its_nearest_again(measured):
    comparisons = measured({"0|1": pair(0.5, 0), "2|3": pair(0.5, 0), "01|23": pair(0.7, 0)})
    comparisons.measure([(0, 1), (2, 3)])
    assert heads(comparisons, [50, 60, 40, 40]) == [1, 1, 1, 1]


def test_a_group_does_not_swallow_a_cluster_that_differs_from_each_neighbour(measured):
    comparisons = measured({"0|1": pair(0.5, 0), "1|2": NO_GAP, "01|2": pair(0.7, 0)})
    comparisons.measure([(0, 1), (1, 2)])
    assert heads(comparisons, [50, 60, 40]) == [1, 1, 2]


def test_a_merge_that_is_sure_of_both_clusters_must_be_sure_of_their_groups(measured):
    unsure = replace(pair(0.7), halves=Halves(Estimate(0.3, 0.1), 0, 0.7))
    comparisons = measured({"0|1": pair(0.5, 0), "2|3": pair(0.5, 0), "01|23": unsure})
    comparisons.measure([(0, 1), (2, 3)])
    assert heads(comparisons, [50, 60, 40, 40]) == [1, 1, 1, 1]
    assert heads(comparisons, [50, 60, 40, 40], -DOUBT) == [1, 1, 2, 2]


def judged(measured, evidence, sizes):
    """Judge the tree ((0, 1), 2), in which 1 and 2 are the nearest across the root."""
    comparisons = measured(evidence)
    comparisons.measure([tuple(map(int, key.split("|"))) for key in evidence])
    tree = Tree(np.array([[0, 1], [3, 2]]), np.array([1.0, 2.0]))
    distances = np.abs(np.arange(3) - np.arange(3)[:, None])
    counts = who_counts(np.array(sizes))
    forks = judge_forks(tree, comparisons, np.arange(3), distances, counts)
    return forks.verdict, forks.in_doubt(comparisons, counts)


@pytest.mark.parametrize(
    ("nearest", "further", "sizes", "verdict"),
    [
        (GAP, GAP, [200, 200, 200], Verdict.DISTINCT),
        (NO_GAP, GAP, [200, 200, 200], Verdict.CONTINUOUS),
        (GAP, NO_GAP, [200, 200, 200], Verdict.CONTINUOUS),
        (NO_GAP, GAP, [200, 10, 200], Verdict.DISTINCT),  # a handful of cells is no bridge
        (NO_GAP, GAP, [200, 200, 10], Verdict.CONTINUOUS),  # unless it is the whole branch
    ],
)
def test_a_fork_has_the_verdict_of_its_weakest_pair(measured, nearest, further, sizes, verdict):
    verdicts, _ = judged(measured, {"0|1": NO_GAP, "1|2": nearest, "0|2": further}, sizes)
    assert verdicts[1] == verdict


@pytest.mark.parametrize(
    ("inner", "outer", "in_doubt"),
    [
        (NO_GAP, GAP, [False, False, False]),
        (pair(4, density=0.5), GAP, [True, True, False]),  # nearly a gap
        (pair(4, density=0.4), GAP, [True, True, False]),  # only just a gap
        (NO_GAP, pair(4, density=0.4), [True, True, True]),
        (GAP, NO_GAP, [False, True, True]),  # two populations that run into each other
    ],
)
def test_a_population_is_in_doubt_unless_sure_gaps_bound_it(measured, inner, outer, in_doubt):
    assert list(judged(measured, {"0|1": inner, "1|2": outer}, [200] * 3)[1]) == in_doubt
