"""The comparison of a gene between two sides, against its formulas and on nulls."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, stats

from scloco.audit import statistics
from scloco.audit.statistics import Amounts, Hypotheses
from scloco.data.columns import Columns


def z_of(counts, is_target, depth=None, layout=np.asarray):
    """Take cells x genes of counts, and how many transcripts each cell has for one of a typical cell's."""
    depth = np.ones(len(counts)) if depth is None else depth
    columns = Columns.from_rows(layout(np.log1p(counts / depth[:, None]).astype("f")))
    hypotheses = Hypotheses(np.array([[False, True]]), np.array([[True, False]]))
    tester = statistics.Tester(is_target.astype(int), None, hypotheses, columns.one_count(np.e))
    genes = np.arange(counts.shape[1])
    return tester.z(Amounts.of(columns, genes, np.e), np.full((len(genes), 1), True))[:, 0]


def binomial_ratio(n_cells, shares, levels):
    """Fit one mean to two sides of cells that are off, or on at their side's level."""
    n_cells, shares, levels = np.array([n_cells, shares, levels], float)
    if shares[0] * levels[0] <= shares[1] * levels[1]:
        return 0

    def cost(mean):
        by_chance = mean / levels
        return n_cells @ stats.entropy([shares, np.maximum(1 - shares, 0)], [by_chance, 1 - by_chance])

    return optimize.minimize_scalar(cost, bounds=(0, levels.min()), options={"xatol": 1e-10}).fun


def slow_z(higher, lower, higher_unit, lower_unit):
    if not higher.any():
        return 0
    n_cells = [len(higher), len(lower)]
    lower_level = max((lower**2).sum() / lower.sum() if lower.any() else 0, lower_unit.mean())
    by_variance = (higher**2).sum() / higher.sum()
    ratios = []
    for share, level in [
        (higher.mean() / by_variance, by_variance),
        ((higher > 0).mean(), stats.gmean(higher[higher > 0])),
    ]:
        levels = [level, max(level, lower_level)]
        ratios.append(binomial_ratio(n_cells, [share, lower.mean() / levels[1]], levels))
    pooled = max(lower_unit.mean() * (1 / higher_unit).mean(), 1)
    shares = [(higher > 0).mean(), 1 - (lower == 0).mean() ** pooled]
    ratios.append(binomial_ratio([len(higher), len(lower) / pooled], shares, [1, 1]))
    return np.sqrt(2 * max(ratios))


@given(st.integers(0, 10_000), st.integers(3, 60), st.sampled_from([np.asarray, sparse.csr_array]))
def test_the_statistic_follows_its_formulas(seed, n_inside, layout):
    rng = np.random.default_rng(seed)
    is_target = np.arange(100) < n_inside
    depth = rng.lognormal(0.5 * is_target, 0.3)
    means = rng.lognormal(-1 + np.outer(is_target, rng.uniform(-1, 3, 6)), rng.uniform(0, 2, 6)) * depth[:, None]
    counts = np.column_stack([rng.poisson(means), np.ones(100)])  # the last shows each cell's single transcript
    amounts = counts / depth[:, None]
    units = 1 / depth[is_target], 1 / depth[~is_target]
    expected = [slow_z(gene[is_target], gene[~is_target], *units) for gene in amounts.T[:-1]]
    np.testing.assert_allclose(z_of(counts, is_target, depth, layout)[:-1], expected, atol=0.01)


@pytest.mark.parametrize("n_inside", [3, 8, 25, 200])
@pytest.mark.parametrize(("n_outside", "deeper_by"), [(400, 1), (400, 20), (40, 20), (400, 1 / 20)])
def test_a_null_keeps_its_level_at_any_size_and_depth(n_inside, n_outside, deeper_by):
    rng = np.random.default_rng(0)
    is_target = np.arange(n_inside + n_outside) < n_inside
    depth = np.where(is_target, deeper_by, 1) / min(deeper_by, 1) * rng.lognormal(0, 0.4, len(is_target))
    means = rng.lognormal(-3, 2, 3000) * rng.gamma(2, 1 / 2, (len(depth), 3000))
    pvalues = stats.norm.sf(z_of(rng.poisson(means * depth[:, None]), is_target, depth))
    assert (pvalues < 0.01).mean() < 0.025
    assert pvalues.min() > 1e-6


def test_one_huge_value_neither_makes_a_gene_nor_spoils_it():
    counts = np.random.default_rng(0).poisson(3, (500, 2))
    is_target = np.arange(500) < 15
    counts[is_target, 1] *= 10
    counts[0] = 300
    makes, spoils = z_of(counts, is_target)
    assert makes < 4 < 6 < spoils
