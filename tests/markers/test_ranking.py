"""The whole ranking: signed scores, markers that belong, nearest closest and conserved markers."""

import inspect
import tracemalloc

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import KEY, planted, refused, run, top, truth, with_genes
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import scloco
from scloco._base.reasons import WhyNot
from scloco.markers.criteria import Levels
from scloco.markers.ordering import Ordering


def by_type(adata, *levels, noise=0.3):
    rng = np.random.default_rng(0)
    return np.abs(np.take(levels, adata.obs["cell_type"].cat.codes) + rng.normal(0, noise, adata.n_obs))


@given(st.integers(0, 10_000))
def test_markers_come_first_and_scores_fall_with_the_sign_of_their_gene(seed):
    rng = np.random.default_rng(seed)
    own, reference = rng.exponential(size=(2, 40)) * (rng.random(40) < 0.9)
    importance = np.where(rng.random(40) < 0.7, rng.normal(size=40), np.nan)
    highest = reference * rng.uniform(1, 3, 40)
    unknown = np.full(40, np.nan)
    levels = Levels(own - reference, own, highest, own, reference, unknown, unknown, unknown)
    belongs = (own > reference) & (highest <= 1.5 * own)
    is_marker = belongs & (rng.random(40) < 0.7)
    found = Ordering.of(importance, levels, is_marker)
    assert sorted(found.order) == list(range(40))
    assert (np.diff(found.scores) <= 0).all()
    np.testing.assert_array_equal(np.sign(found.scores), np.sign(own - reference)[found.order])

    def best_first(chosen, by):
        return sorted(np.flatnonzero(chosen), key=lambda gene: -by[gene])

    expected = best_first(is_marker & (importance > 0), importance)
    expected += best_first(is_marker & np.isnan(importance), own - reference)
    expected += best_first(is_marker & (importance <= 0), own - reference)
    expected += best_first(~is_marker & belongs & (importance > 0), importance)
    assert list(found.order[: len(expected)]) == expected


def test_both_ends_hold_real_genes_and_neither_holds_masked_or_constant_ones(adata):
    adata = with_genes(adata, flat=np.ones(adata.n_obs), empty=np.zeros(adata.n_obs), masked=by_type(adata, 5, 0, 0))
    run(adata, mask_var=adata.var_names != "masked")
    names = list(sc.get.rank_genes_groups_df(adata, "type 0", key=KEY)["names"])
    assert set(names) == set(adata.var_names) - {"masked"}
    assert set(names[:5]) == truth(adata)["type 0"]
    assert set(names[-5:]) <= truth(adata)["type 1"] | truth(adata)["type 2"]
    assert not {"flat", "empty"} & {*names[:20], *names[-20:]}
    assert names[:-6:-1] == list(scloco.get.markers(adata, "type 0", direction="down", n_genes=5)["gene"])


def test_a_gene_that_a_relative_has_far_more_of_moves_down():
    adata = planted((60, 60, 400))
    adata = run(with_genes(adata, theirs=by_type(adata, 3, 6, 0)))
    table = scloco.get.markers(adata).set_index(["group", "gene"])
    row = table.loc["type 0", "theirs"]
    assert row["importance"] > table.loc["type 0"]["importance"].iloc[4]
    assert (row["rank"] > 5, row["marker"], row["highest_in"]) == (True, False, "type 1")
    assert row["why_not"] == "higher in another cluster"
    assert "theirs" not in adata.uns[KEY]["names"]["type 0"][:5]
    assert table.loc[("type 1", "theirs"), ["rank", "marker"]].tolist() == [1, True]
    assert set(table.loc["type 2"].query("marker").index) >= truth(adata)["type 2"]
    assert table.loc["type 2", "marker"].sum() < 10
    assert top(run(adata, reference="type 2"), 1)["type 0"] == {"theirs"}


def in_share_of(adata, shares, levels):
    """A gene that is detected in some share of each type's cells, at some level."""
    kinds = adata.obs["cell_type"].cat.codes
    return (np.random.default_rng(1).random(adata.n_obs) < np.take(shares, kinds)) * by_type(adata, *levels)


def test_a_gene_that_is_on_in_a_cluster_and_few_others_marks_it_though_a_relative_has_more():
    adata = planted((60, 40, 400))
    adata = run(with_genes(adata, shared=in_share_of(adata, [1, 1, 0.03], [3, 6, 1])))
    row = scloco.get.markers(adata, "type 0").set_index("gene").loc["shared"]
    assert row[["marker", "highest_in"]].tolist() == [True, "type 1"]
    assert row["rank"] <= 3


def test_a_marker_differs_enough_to_stain_for():
    adata = planted((600, 300, 300))
    genes = {
        "shifted": by_type(adata, 5, 4, 4),
        "far higher": by_type(adata, 6, 4, 4),
        "faint": in_share_of(adata, [0.48, 0.33, 0.33], [1, 1, 1]),
        "in a few cells": in_share_of(adata, [0.07, 0, 0], [2, 0, 0]),
    }
    stored = run(with_genes(adata, **genes)).uns[KEY]
    table = pd.DataFrame({slot: stored[slot]["type 0"] for slot in ("names", "pvals_adj", "marker", "why_not")})
    table = table.set_index("names")
    assert table["pvals_adj"][list(genes)].max() < 0.05
    assert table["marker"][list(genes)].tolist() == [False, True, False, False]
    assert table["why_not"][list(genes)].tolist() == [WhyNot.FAINT, 0, WhyNot.FAINT, WhyNot.RARE]


def test_the_table_the_stored_names_the_tree_and_the_plots_have_one_order():
    adata = planted((200, 200), 400, n_markers=60)
    adata = run(with_genes(adata, shifted=by_type(adata, 5, 3.8, noise=0.1)), n_top=10)
    table = scloco.get.markers(adata, "type 0")
    assert table["marker"].is_monotonic_decreasing
    assert list(table["rank"]) == list(range(1, len(table) + 1))
    by_gene = table.set_index("gene")
    assert by_gene["importance"]["shifted"] > 0
    assert by_gene["why_not"]["shifted"] == "too small a difference"
    assert len(set(table["gene"][table["importance"].isna()]) & truth(adata)["type 0"]) > 10

    first = list(table["gene"][:25])
    assert table["importance"][:25].isna().any()
    assert list(adata.uns[KEY]["names"]["type 0"][:25]) == first
    (bars,) = scloco.pl.ranking(adata, "type 0", n_genes=25, show=False)
    assert [label.get_text().split()[0] for label in bars.get_yticklabels()] == first
    heatmap = scloco.pl.heatmap(adata, "type 0", n_genes=25, show=False)
    assert [label.get_text() for label in heatmap.get_yticklabels()] == first
    sc.tl.rank_genes_groups(adata, "cell_type")
    compared = scloco.get.compare(adata, "type 0", n_genes=25)
    assert list(compared.nsmallest(25, f"rank_{KEY}")["gene"]) == first

    adata.obs["donor"] = np.arange(adata.n_obs) % 3
    first = list(scloco.get.markers(run(adata, n_top=10, batch_key="donor"), "type 0")["gene"][:10])
    assert list(scloco.get.conservation(adata, "type 0", n_genes=10)["gene"].unique()) == first
    scloco.tl.cluster_tree(adata, "cell_type")
    assert scloco.get.tree_markers(adata, "type 0", kind="markers")["marker"].is_monotonic_decreasing


def test_filters_keep_ranks_and_name_the_clusters_that_they_empty(pbmc, log):
    everything = scloco.get.markers(pbmc)
    kept = scloco.get.markers(pbmc, min_in_group_fraction=0.7, max_out_group_fraction=0.05, min_logfoldchange=4)
    expected = everything.query("pct_group >= 0.7 and pct_reference <= 0.05 and logfoldchange >= 4")
    pd.testing.assert_frame_equal(kept, expected.reset_index(drop=True))
    assert "the filters leave no genes for 'CD4+/CD25 T Reg'" in log.text
    lower = scloco.get.markers(pbmc, direction="down", min_in_group_fraction=0.5, min_logfoldchange=2)
    assert lower["pct_reference"].min() >= 0.5
    assert lower["logfoldchange"].max() <= -2
    with pytest.raises(ValueError, match="between 0 and 1"):
        scloco.get.markers(pbmc, min_in_group_fraction=25)


def test_nearest_is_each_cluster_against_its_closest(adata):
    adata = with_genes(adata, **{f"lineage{n}": by_type(adata, 4, 4, 0) for n in range(3)})
    table = scloco.get.markers(run(adata, reference="nearest"))
    closest = scloco.get.clusters(adata)["closest"]
    assert list(closest[:2]) == ["type 1", "type 0"]
    assert table.groupby("group", observed=True)["reference"].first().to_dict() == closest.to_dict()
    assert scloco.pl.ranking(adata, "type 0", show=False)[0].get_title() == "type 0 vs. type 1"
    named = scloco.get.markers(run(adata, groups="type 0", reference="type 1"))
    assert adata.uns[KEY]["params"]["round_patches"][0] == 0  # the means did the screening
    pd.testing.assert_frame_equal(named.iloc[:, 1:], table[table["group"] == "type 0"].iloc[:, 1:])
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories({"type 2": "nearest"})
    assert set(scloco.get.markers(run(adata, reference="nearest"))["reference"]) == {"nearest"}


@pytest.mark.parametrize("treated_share", [0.5, 0.9])
def test_a_gene_that_a_treatment_switches_on_is_no_conserved_marker(treated_share):
    adata = planted((300, 300, 300))
    adata.obs["treated"] = np.arange(900) % 10 < 10 * treated_share
    adata = with_genes(adata, induced=np.abs(by_type(adata, 6, 0, 0) * adata.obs["treated"]))
    assert "induced" in top(run(adata))["type 0"]
    assert top(run(adata, conserved_in="treated")) == truth(adata)
    assert "induced" not in set(scloco.get.markers(adata, "type 0", pval_cutoff=0.05)["gene"])
    table = scloco.get.conservation(adata, "type 1", n_genes=2)
    assert list(table["condition"]) == ["False", "True"] * 2
    assert list(table["gene"][::2]) == list(scloco.get.markers(adata, "type 1", n_genes=2)["gene"])
    untreated = scloco.get.markers(run(adata[~adata.obs["treated"]].copy()), "type 1").set_index("gene")
    for column in ("pct_group", "pct_reference", "logfoldchange"):
        assert table[column][0] == pytest.approx(untreated[column][table["gene"][0]], rel=1e-5)


def test_a_conserved_marker_is_in_a_tenth_of_the_cells_of_every_condition():
    adata = planted((800, 800, 800))
    adata.obs["treated"] = np.arange(adata.n_obs) % 2 == 0
    is_own = adata.obs["cell_type"] == "type 0"
    share = np.where(adata.obs["treated"], 0.9, 0.07)
    draw = np.random.default_rng(0).random(adata.n_obs)
    adata = with_genes(adata, induced=4.0 * (is_own & (draw < share)), steady=4.0 * (is_own & (draw < 0.2)))
    ranking = scloco._store.load(run(adata, conserved_in="treated"), KEY).ranking("type 0").set_index("gene")
    assert ranking.loc["induced", "pval_adj"] < 0.05
    assert (ranking.loc["induced", "why_not"], ranking.loc["steady", "marker"]) == ("not in every condition", True)


@pytest.mark.parametrize("reference", ["rest", "type 0"])
def test_a_cluster_that_a_condition_lacks_is_judged_on_the_others(reference, log):
    adata = planted((120, 120, 64, 12), n_markers=8)
    adata.obs["condition"] = np.concatenate([np.resize(list("ab"), 240), ["a"] * 60, ["b"] * 4, list("ab") * 6])
    found = top(run(adata, conserved_in="condition", reference=reference), 3)
    assert all(genes <= truth(adata)[group] for group, genes in found.items())
    assert "'type 2 in b'" in log.text
    assert "'type 3' cannot be judged in any one condition" in log.text
    assert scloco.get.conservation(adata, "type 2", n_genes=1)[["n_cells", "judged"]].to_numpy().tolist() == [
        [60, 1],
        [4, 0],
    ]


@pytest.mark.filterwarnings("ignore:No markers for")
def test_memory_does_not_grow_with_conditions_times_all_genes():
    adata = planted([200] * 6, 60)
    adata = ad.AnnData(sparse.hstack([adata.X, sparse.csr_matrix((adata.n_obs, 20_000))], "csr"), adata.obs)
    peaks = []
    for n_conditions in (7, 7, 18):  # the first may compile
        adata.obs["condition"] = np.arange(adata.n_obs) % n_conditions
        tracemalloc.start()
        run(adata, conserved_in="condition", n_patches=200, n_jobs=1, key_added=f"run {len(peaks)}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_conditions_are_checked(adata, clean):
    adata.obs["one"], adata.obs["holes"] = "a", np.resize(np.array(["a", "b", None]), adata.n_obs)
    refused(adata, "two conditions", conserved_in="one")
    refused(adata, "70 cells have no condition", conserved_in="holes")
    with pytest.raises(ValueError, match="conserved_in="):
        scloco.get.conservation(clean)


@pytest.mark.skipif("use" in inspect.signature(sc.tl.filter_rank_genes_groups).parameters, reason="it takes a layer")
def test_scanpys_filter_reads_the_layers_fractions(adata, tmp_path):
    adata.layers["log"] = adata.X.copy()
    assert "pts" not in run(adata, layer="log").uns[KEY]
    options = {"key": KEY, "key_added": "kept", "max_out_group_fraction": 0.6}
    sc.tl.filter_rank_genes_groups(adata, **options)
    expected = top(adata, key="kept")
    del adata.uns["kept"]  # scanpy cannot save what it has filtered
    adata.X = sc.pp.scale(adata.X.toarray())
    run(adata, layer="log")[10:].copy().write_h5ad(tmp_path / "cells.h5ad")
    sc.tl.filter_rank_genes_groups(loaded := ad.read_h5ad(tmp_path / "cells.h5ad"), **options)
    assert top(loaded, key="kept") == expected
    assert all(expected.values())
    rows = sc.get.rank_genes_groups_df(loaded, None, key=KEY)
    assert list(rows["names"]) == [gene for group in expected for gene in loaded.uns[KEY]["names"][group]]


def test_a_label_with_a_slash_still_saves_beside_a_scaled_x(adata, tmp_path, log):
    adata.layers["log"], adata.X = adata.X, sc.pp.scale(adata.X.toarray())
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories({"type 0": "a/b"})
    run(adata, layer="log").write_h5ad(tmp_path / "cells.h5ad")
    assert "Filter with scloco.get.markers" in log.text
