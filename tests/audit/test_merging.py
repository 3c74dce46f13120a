"""Which pairs join, given their evidence."""

import numpy as np
import pytest

from scloco.audit.cells import Sides
from scloco.audit.comparisons import Comparisons
from scloco.audit.gaps import Estimate
from scloco.audit.halves import Halves
from scloco.audit.merging import merge_noise, merge_populations
from scloco.audit.pairs import Pair


def pair(separation, agreement, inner=0.0):
    halves = Halves(Estimate(agreement, 0), inner, separation)
    return Pair(Sides.of(np.arange(50), np.arange(50, 100)), Estimate(separation, 0), Estimate(1, 0), halves)


def measured(pairs):
    comparisons = Comparisons(None, None)
    comparisons.pairs, comparisons.measure = pairs, list
    return comparisons


def test_a_small_cluster_that_is_noise_to_two_others_does_not_join_them():
    comparisons = measured({(0, 1): pair(0.5, 0), (1, 2): pair(0.6, 0), (0, 2): pair(2, 0.8)})
    assert list(merge_noise(comparisons, np.array([200, 12, 100]))) == [0, 0, 2]


@pytest.mark.parametrize(
    ("evidence", "joined"),
    [
        (pair(2, 0.8), True),
        (pair(3.5, 0.9, inner=0.8), True),
        (pair(3.5, 0.9, inner=0.1), False),  # two types, blurred by noise
        (pair(6, 0.9, inner=0.8), False),  # one type with some of the other's RNA
    ],
)
def test_clusters_without_a_gap_are_one_population_if_they_overlap_or_share_a_gradient(evidence, joined):
    heads = merge_populations(measured({(0, 1): evidence}), np.arange(2), np.array([9, 8]), np.ones(2))
    assert (heads[1] == 0) == joined
