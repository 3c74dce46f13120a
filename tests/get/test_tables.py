"""Tables."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import KEY

import scloco
from scloco.get._compare import rank_biased_overlap


def test_markers_export_as_one_table(pbmc, tmp_path):
    table = scloco.get.markers(pbmc, n_genes=4, pval_cutoff=0.01)
    table.to_csv(tmp_path / "markers.csv", index=False)
    loaded = pd.read_csv(tmp_path / "markers.csv")
    assert loaded.drop(columns="why_not").notna().all(axis=None)
    assert loaded["why_not"].isna().equals(loaded["marker"])
    assert loaded["pval_adj"].max() < 0.01
    assert loaded["group"].value_counts().max() == 4
    assert loaded.groupby(["group", "marker"])["importance"].is_monotonic_decreasing.all()


def test_compare_holds_both_top_lists(pbmc):
    table = scloco.get.compare(pbmc, "CD56+ NK", n_genes=5).set_index("gene")
    tops = {key: list(pbmc.uns[key]["names"]["CD56+ NK"][:5]) for key in (KEY, "rank_genes_groups")}
    for key, genes in tops.items():
        assert list(table[f"rank_{key}"].nsmallest(5).index) == genes
    assert set(table.index[table["shared"]]) == set(tops[KEY]) & set(tops["rank_genes_groups"])


def test_the_summary_counts_known_markers(pbmc):
    first, second = pbmc.uns[KEY]["names"]["CD34+"][0], pbmc.uns[KEY]["names"]["CD19+ B"][0]
    pbmc.uns["same"] = pbmc.uns[KEY]
    known = {"CD34+": [first, second], "CD19+ B": ["absent"]}
    summary = scloco.get.compare(pbmc, other="same", known_markers=known, summary=True).set_index("group")
    assert summary.loc["CD34+", ["overlap", "rbo", "known", "known_other"]].tolist() == [10, 1, 1, 1]
    assert summary.loc["CD19+ B", "known"] == 0


def test_known_markers_name_their_type_and_are_refused_if_none_is_there(pbmc):
    table = scloco.get.compare(pbmc, "CD56+ NK", known_markers={"NK": ["GNLY"], "cytotoxic": "GNLY"})
    assert table.set_index("gene")["known_as"].dropna().to_dict() == {"GNLY": "NK, cytotoxic"}
    assert scloco.get.compare(pbmc, known_markers={"NK": ["Gnly"]}).query("known")["gene"].eq("GNLY").all()
    with pytest.raises(ValueError, match="None of the genes of known_markers"):
        scloco.get.compare(pbmc, known_markers={"NK": ["ENSG00000115523"]})


def test_a_rename_in_obs_alone_carries_over_to_scanpys_result(pbmc):
    before = scloco.get.compare(pbmc, "CD34+")
    pbmc.obs["bulk_labels"] = pbmc.obs["bulk_labels"].cat.rename_categories({"CD34+": "new"})
    pd.testing.assert_frame_equal(scloco.get.compare(pbmc, "new").iloc[:, 1:], before.iloc[:, 1:])


def test_rank_biased_overlap():
    swapped = rank_biased_overlap(pd.Series([1, 2, 3, np.nan]), pd.Series([2, 1, np.nan, 3]), 3)
    assert swapped == pytest.approx((0 + 0.9 * 1 + 0.81 * 2 / 3) / (1 + 0.9 + 0.81))


def ranked_on(adata, labels):
    """Give scanpy's ranking other labels than the column has afterwards."""
    present = adata.obs["bulk_labels"]
    adata.obs["bulk_labels"] = labels
    sc.tl.rank_genes_groups(adata, "bulk_labels")
    adata.obs["bulk_labels"] = present


def test_other_groupings_are_refused_and_missing_results_explained(pbmc):
    sc.tl.rank_genes_groups(pbmc, "louvain")
    with pytest.raises(ValueError, match=r"'bulk_labels'.*'louvain'.*Run it again"):
        scloco.get.compare(pbmc)
    ranked_on(pbmc, np.where(np.arange(700) < 30, "new", pbmc.obs["bulk_labels"]))
    with pytest.raises(ValueError, match="Run both on the current 'bulk_labels'"):
        scloco.get.compare(pbmc)
    del pbmc.uns["rank_genes_groups"]
    with pytest.raises(KeyError, match=r"sc\.tl\.rank_genes_groups\(adata, .*bulk_labels"):
        scloco.pl.compare(pbmc)


def test_other_contrasts_and_redone_clusters_are_pointed_out(pbmc):
    sc.tl.rank_genes_groups(pbmc, "bulk_labels", reference="CD34+")
    with pytest.warns(UserWarning, match=r"reference 'rest', but 'rank_genes_groups' has 'CD34\+'"):
        scloco.get.compare(pbmc)
    swap = {"CD19+ B": "CD56+ NK", "CD56+ NK": "CD19+ B"}
    labels = pbmc.obs["bulk_labels"].cat.rename_categories(swap)
    ranked_on(pbmc, labels)
    with pytest.warns(UserWarning, match=r"fold changes of 'CD19\+ B', 'CD56\+ NK', so"):
        scloco.get.compare(pbmc)


def test_a_baseline_has_no_p_values_to_cut_at(adata):
    scloco.tl.baseline_importance(adata, "cell_type", method="pbfi")
    with pytest.raises(ValueError, match="no p-values"):
        scloco.get.markers(adata, key="pbfi", pval_cutoff=0.05)


@pytest.mark.parametrize("table", [scloco.get.markers, scloco.get.importances, scloco.get.compare])
def test_gene_symbols_may_repeat_or_be_missing(pbmc, table):
    symbols = pd.Series(pbmc.var_names.str.lower(), pbmc.var_names)
    symbols[["NKG7", "GNLY", "CD79A"]] = ["twin", "twin", None]
    pbmc.var["symbol"] = symbols.astype("category")
    named, plain = table(pbmc, gene_symbols="symbol"), table(pbmc)
    assert list(named["gene_id"]) == list(plain["gene"])
    assert list(named["gene"]) == list(symbols.fillna("CD79A")[plain["gene"]])
    with pytest.raises(KeyError, match="'symbol'"):
        table(pbmc, gene_symbols="symbols")
