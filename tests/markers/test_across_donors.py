"""Across donors, a gene has to be higher in each, by any amount."""

import numpy as np
import pandas as pd
import pytest
from helpers import KEY, from_counts, run
from scipy import stats

import scloco
from scloco.markers import donors

pytestmark = pytest.mark.filterwarnings("ignore:No markers for")


def in_donors(n_cells, *folds):
    """Genes 0 to 19 mark "a" in every donor. Each further one is raised in each donor's "a" by one of `folds`."""
    rng = np.random.default_rng(0)
    donor = np.concatenate([np.repeat(range(len(n_cells)), n_cells), np.repeat(range(len(n_cells)), 100)])
    is_a = np.arange(len(donor)) < sum(n_cells)
    mean = np.full((len(donor), 600), 0.3)
    mean[is_a, :20] = 4
    mean[is_a, 20 : 20 + len(folds)] *= np.transpose(folds)[donor[is_a]]
    return from_counts(rng.poisson(mean), cell_type=np.where(is_a, "a", "b"), donor=donor)


def why_not(adata, **options):
    table = scloco.get.markers(run(adata, batch_key="donor", method="mp", **options), "a").set_index("gene")
    return table["why_not"].fillna("marker")


def test_an_effect_need_not_have_one_size_but_every_donor_must_show_it():
    found = why_not(in_donors([40, 40, 40], [10, 100, 1000], [100, 100, 1]))
    assert found[["20", "21"]].tolist() == ["marker", "not in every donor"]


@pytest.mark.parametrize("n_cells", [[14, 2], [100, 100, 100, 8], [2] * 8, [10] * 40])
def test_a_donor_of_a_few_cells_or_one_of_many_has_no_veto(n_cells):
    assert why_not(in_donors(n_cells, [30] * (len(n_cells) - 1) + [0]))["20"] == "marker"


def test_the_p_value_follows_its_formula(monkeypatch):
    monkeypatch.setattr(donors, "N_LIKE_GENES", 51)
    adata = in_donors([40, 20, 12, 6], [10, 100, 3, 1], [3, 3, 1, 30])

    def pvalues(test):
        entry = run(adata, batch_key="donor", test=test).uns[KEY]
        return pd.Series(entry["pvals"]["a"], entry["names"]["a"])[adata.var_names]

    by_side = adata.to_df().astype(float).groupby([adata.obs["cell_type"], adata.obs["donor"]], observed=True)
    inside, outside = by_side.mean().loc["a"], by_side.mean().loc["b"]
    precision = 1 / (1 / by_side.size()["a"] + 1 / by_side.size()["b"])
    weights = 1 / (1 / precision + 1 / 50)
    weights /= weights.sum()
    differences = (np.sqrt(inside) - np.sqrt(outside)) * np.sign(weights @ (inside - outside))
    mean = weights @ differences
    by_expression = (weights @ (np.sqrt(inside) + np.sqrt(outside))).sort_values().index
    variance = (weights @ (differences - mean) ** 2)[by_expression]
    of_its_like = np.convolve(np.pad(variance, 25, "symmetric"), np.ones(51) / 51, "valid")
    n_donors = 1 / (weights**2).sum()

    expected = {}
    for gene, like in zip(by_expression, of_its_like, strict=True):
        steadied = (mean[gene] + (differences[gene] - mean[gene]) * np.minimum(precision / 10, 1)).sort_values()
        weakest = steadied[weights[steadied.index].cumsum() >= 0.1].iloc[0]
        expected[gene] = min(2 * stats.norm.sf(weakest / np.sqrt(like * n_donors / 3)) ** max(n_donors, 3), 1)
    across_donors = pd.Series(expected)[adata.var_names]
    np.testing.assert_allclose(pvalues("donors"), np.maximum(across_donors, pvalues("cluster")), rtol=0.02)
    assert (across_donors > pvalues("cluster")).sum() >= 5


@pytest.mark.parametrize("test", ["auto", "donors"])
def test_donors_may_be_nested_in_the_conditions(test):
    adata = in_donors([30] * 4, [30, 30, 30, 30], [30, 30, 1, 1])
    adata.obs["tissue"] = adata.obs["donor"] // 2
    found = why_not(adata, conserved_in="tissue", test=test)
    assert set(found.index[found == "marker"]) == set(map(str, range(21)))
    assert set(scloco.get.markers(adata)["test"]) == {"donors"}


def test_a_gene_is_conserved_though_a_tissue_without_its_type_has_none_of_it():
    kind = np.repeat(["a", "b", "b", "c"], 100)
    in_gut = np.arange(400) < 200
    mean = np.full((400, 100), 0.5)
    mean[:, :10] = 5 * (kind == "a")[:, None]
    mean[kind == "c", 10:20] = 5
    donor = 2 * in_gut + np.arange(400) % 2
    adata = from_counts(np.random.default_rng(0).poisson(mean), cell_type=kind, tissue=in_gut, donor=donor)
    assert set(why_not(adata, conserved_in="tissue")[:10].items()) == {(str(gene), "marker") for gene in range(10)}


def test_the_few_donors_who_have_a_type_never_share_a_pool():
    n_cells = np.zeros(24, int)
    n_cells[[0, 8, 16]] = 40
    adata = in_donors(n_cells, [100] * 16 + [1] * 8)
    # Each donor is smaller than the last, so every eighth would be dealt into one pool.
    place_in_donor = adata.obs.groupby("donor", observed=True).cumcount()
    adata = adata[place_in_donor < 100 - adata.obs["donor"]].copy()
    assert why_not(adata)[["0", "20"]].tolist() == ["marker", "not in every donor"]
