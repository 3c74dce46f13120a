"""Batch effects against least squares, and which comparisons the batches allow."""

import numpy as np
import pytest
from scipy import sparse

from scloco.data.batch_effects import batch_effects
from scloco.data.batches import N_PARTS, Batches, SideSizes


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_effects_are_shrunken_least_squares_on_the_other_parts(kind, executor):
    rng = np.random.default_rng(0)
    batch, cluster = rng.integers(3, size=(2, 200))
    X = rng.normal(size=(200, 4)) + np.outer(batch, [0, 0.2, 1, 3]) + cluster[:, None]
    batches = Batches.of(batch)
    effects = batch_effects(batches, kind(X.T), np.arange(200), cluster, executor)
    for part in range(N_PARTS):
        others = batches.parts % N_PARTS != part
        plain, both = np.eye(3)[cluster[others]], np.hstack([np.eye(3)[cluster[others]], np.eye(3)[batch[others]]])
        fits = [np.linalg.lstsq(design, X[others], rcond=None)[0] for design in (plain, both)]
        before, after = (
            ((X[others] - design @ fit) ** 2).sum(axis=0) for design, fit in zip((plain, both), fits, strict=True)
        )
        f = (before - after) / 2 / (after / (others.sum() - 5))
        expected = (fits[1][3:] - fits[1][3:][batch[others]].mean(axis=0)) * np.maximum(1 - 1 / f, 0)
        np.testing.assert_allclose(effects[:, part::N_PARTS], expected.T, atol=1e-5)


def test_a_cells_correction_does_not_depend_on_its_label(executor):
    rng, batches = np.random.default_rng(0), Batches.of(np.arange(60) % 10)
    values, cluster = rng.normal(size=(5, 60)) + 3 * batches.codes, np.arange(60) // 20
    before = batch_effects(batches, values, np.arange(60), cluster, executor)
    after = batch_effects(batches, values, np.arange(60), np.append(2, cluster[1:]), executor)
    np.testing.assert_array_equal(before[:, batches.parts[0]], after[:, batches.parts[0]])
    assert not np.array_equal(before, after)


def test_batches_that_no_cluster_links_are_not_compared(executor):
    rng = np.random.default_rng(0)
    batch = np.arange(400) % 4
    shifts = np.array([0, 2, 10, 12])
    values = rng.normal(scale=0.01, size=(1, 400)) + shifts[batch]
    effects = batch_effects(Batches.of(batch), values, np.arange(400), batch // 2, executor)
    np.testing.assert_allclose(effects[0, ::N_PARTS], [-1, 1, -1, 1], atol=0.01)


@pytest.mark.parametrize(
    ("inside", "outside", "can_match"),
    [
        ([970, 30], [30, 970], False),  # sorted samples, however many strays a large study has
        ([19, 3], [3, 1800], False),  # a small one, of which six strays are over a quarter
        ([900, 100], [100, 900], True),  # types that only lean on donors
        ([200, 0], [100, 5000], True),  # a cluster of one patient
        ([1] * 6, [50] * 6, True),  # a rare type that every donor has
    ],
)
def test_strays_never_carry_a_comparison_within_batches(inside, outside, can_match):
    assert SideSizes(np.c_[inside], np.c_[outside]).can_match.item() == can_match
