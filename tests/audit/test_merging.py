"""Which groups join, and which branches have a gap, given their evidence."""

import numpy as np
import pytest

from scloco._execution import executing
from scloco.audit import populations
from scloco.audit.cells import Sides
from scloco.audit.comparisons import Comparisons
from scloco.audit.gaps import Estimate
from scloco.audit.halves import Halves
from scloco.audit.merging import merge_noise
from scloco.audit.pairs import Pair, Verdict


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


@pytest.mark.parametrize(("with_the_group", "heads"), [(NO_GAP, [0, 0, 2]), (pair(0.7, 0), [0, 0, 0])])
def test_a_small_cluster_that_is_noise_to_two_others_joins_them_only_if_they_are_noise(measured, with_the_group, heads):
    comparisons = measured({"0|1": pair(0.5, 0), "1|2": pair(0.6, 0), "01|2": with_the_group})
    comparisons.measure([(0, 1), (1, 2)])
    assert list(merge_noise(comparisons, np.array([200, 12, 100]), np.eye(3))) == heads


def test_a_group_that_grew_is_compared_with_its_nearest_again(measured):
    comparisons = measured({"0|1": pair(0.5, 0), "01|2": pair(0.7, 0)})
    comparisons.measure([(0, 1)])
    assert list(merge_noise(comparisons, np.array([50, 60, 40]), np.eye(3))) == [1, 1, 1]


@pytest.mark.parametrize(
    ("as_wholes", "nearest", "further", "has_gap"),
    [
        (GAP, GAP, GAP, True),
        (GAP, NO_GAP, GAP, False),  # two stretches of a bent path
        (GAP, pair(2, n_cells=10), GAP, True),  # a handful of cells is no bridge
        (NO_GAP, GAP, GAP, True),  # a wide branch hides the gap
        (NO_GAP, GAP, NO_GAP, False),
    ],
)
def test_branches_are_compared_as_wholes_and_where_they_are_nearest(measured, as_wholes, nearest, further, has_gap):
    comparisons = measured({"01|2": as_wholes, "1|2": nearest, "0|2": further})
    distances = np.abs(np.arange(3) - np.arange(3)[:, None])
    assert populations._compare_branches(comparisons, np.array([0, 1]), np.array([2]), distances).has_gap() == has_gap


@pytest.mark.parametrize(
    ("n_cells", "is_first_gap", "verdict"),
    [(150, True, Verdict.DISTINCT), (40, True, Verdict.CONTINUOUS), (40, False, Verdict.DISTINCT)],
)
def test_a_first_gap_beside_a_small_branch_must_be_beyond_doubt(n_cells, is_first_gap, verdict):
    assert populations._verdict(pair(4, density=0.4, n_cells=n_cells), is_first_gap=is_first_gap) == verdict
