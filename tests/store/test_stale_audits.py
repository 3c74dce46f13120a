"""Which audit is read, and which clusters its merges may be applied to."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import KEY, audited, planted, run

import scloco

SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture
def cut():
    """Type 0 in three arbitrary pieces, "0" to "2", beside three distinct types."""
    adata = planted((180, 60, 60, 60), n_markers=15)
    adata.obs["leiden"] = pd.Categorical([*"012" * 60, *"3" * 60, *"4" * 60, *"5" * 60])
    audited(adata, "leiden")
    assert scloco.get.merged_labels(adata).nunique() == 4
    return adata


def test_merges_are_not_applied_to_a_subset_that_was_clustered_again(cut):
    subset = cut[185::2].copy()
    subset.obs["leiden"] = subset.obs["leiden"].cat.rename_categories({"3": "0", "4": "1", "5": "2"})
    assert list(scloco.get.merged_labels(subset)) == list(subset.obs["leiden"])

    subset.obs.iloc[0, subset.obs.columns.get_loc("leiden")] = "1"
    with pytest.raises(ValueError, match="other labels than the audit"):
        scloco.get.merged_labels(subset)
    audited(subset, "leiden")
    assert scloco.get.merged_labels(subset).nunique() == 3


def test_merges_are_not_applied_to_pieces_of_one_old_cluster(cut):
    subset = cut[300:].copy()
    subset.obs["leiden"] = pd.Categorical([*"012" * 20])
    with pytest.raises(ValueError, match="other labels than the audit"):
        scloco.get.merged_labels(subset)


def test_merges_are_not_applied_to_new_cells_under_the_same_labels(cut):
    other = cut.copy()
    other.obs_names += "-other"
    with pytest.raises(ValueError, match="other labels than the audit"):
        scloco.get.merged_labels(ad.concat([cut, other], uns_merge="first"))
    assert list(scloco.get.merged_labels(other)) == list(scloco.get.merged_labels(cut))


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
@pytest.mark.parametrize("repeated_names", [False, True])
@pytest.mark.parametrize("cells", [np.s_[::-7], np.s_[1::3], np.s_[200:]])
def test_a_plain_subset_keeps_its_merges(cut, cells, repeated_names):
    if repeated_names:
        cut.obs_names = [str(n % 100) for n in range(cut.n_obs)]
        audited(cut, "leiden")
    assert list(scloco.get.merged_labels(cut[cells].copy())) == list(scloco.get.merged_labels(cut).iloc[cells])


def test_a_lost_head_does_not_lend_its_name_to_another_cluster(cut):
    subset = cut[cut.obs["leiden"] != "0"].copy()
    subset.obs["leiden"] = subset.obs["leiden"].cat.rename_categories({"5": "0"})
    merged = scloco.get.merged_labels(subset)
    assert merged.nunique() == 4
    assert (merged.groupby(subset.obs["cell_type"], observed=True).nunique() == 1).all()


def test_an_older_format_merges_a_subset_only_where_it_can_know_its_clusters():
    saved = ad.read_h5ad(SAVED / "format_1.h5ad")
    assert scloco.get.merged_labels(saved, keep="distinct").nunique() == 2
    with pytest.raises(ValueError, match="did not record which"):
        scloco.get.merged_labels(saved[::2].copy(), keep="distinct")
    without_merges = ad.read_h5ad(SAVED / "format_2.h5ad")[::2].copy()
    assert list(scloco.get.merged_labels(without_merges)) == list(without_merges.obs["cell_type"])


def test_the_newest_audit_is_read(cut, tmp_path):
    cut.obs["donor"] = cut.obs["leiden"] == "3"
    run(cut, "leiden")
    assert scloco.get.clusters(cut)["stability"].notna().all()
    scloco.tl.audit_clusters(cut, "leiden", covariates="donor")
    cut.write_h5ad(tmp_path / "cells.h5ad")
    for adata in (cut, ad.read_h5ad(tmp_path / "cells.h5ad")):
        assert scloco.get.clusters(adata)["stability"].isna().all()
        assert scloco.get.clusters(adata, key=KEY)["stability"].notna().all()
    run(cut, "leiden", key_added="mine")
    assert scloco.get.clusters(cut)["stability"].notna().all()


def test_merging_in_place_and_auditing_again_needs_no_key(cut, log):
    run(cut, "leiden").obs["leiden"] = scloco.get.merged_labels(cut)
    scloco.tl.audit_clusters(cut, "leiden")
    assert list(scloco.get.clusters(cut)["verdict"]) == ["distinct"] * 4
    assert list(scloco.get.merged_labels(cut)) == list(cut.obs["leiden"])
    assert "was made on" not in log.text


def test_an_audit_of_the_present_labels_comes_before_a_newer_one_of_others(cut, log):
    before = cut.obs["leiden"]
    cut.obs["leiden"] = cut.obs["cell_type"]
    run(cut, "leiden").obs["leiden"] = before
    assert list(scloco.get.clusters(cut).index) == list("012345")
    assert "so this is the earlier 'cluster_audit'" in log.text


def test_after_a_sweep_the_ranked_column_is_still_meant(cut):
    run(cut, "leiden")
    scloco.tl.audit_clusters(cut, ["cell_type", "leiden"])
    table = scloco.get.clusters(cut)
    assert list(table.index) == list("012345")
    assert table["stability"].isna().all()


@pytest.mark.filterwarnings("ignore:The data type .* Zarr V3", "ignore:.*(zarr v2|autosharding|Consolidated)")
def test_every_table_and_plot_of_a_lazily_opened_result(adata, tmp_path):
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(["12", "1", "2"])
    adata.obs["half"] = np.resize(["x", "y"], adata.n_obs)
    adata.uns["cell_type_colors"] = ["#ff0000", "#00ff00", "#0000ff"]
    adata.var["symbol"] = adata.var_names.str.upper()
    scloco.tl.audit_clusters(adata, ["cell_type", "half"], covariates="half")
    adata.obs["donor"] = np.arange(adata.n_obs) % 3
    run(adata, reference="12", conserved_in="half", batch_key="donor")
    run(adata, reference="12", key_added="rank_genes_groups")
    scloco.tl.select_panel(adata, "cell_type", n_genes=3)
    scloco.tl.cluster_tree(adata, "cell_type")
    adata.write_zarr(tmp_path / "cells.zarr")
    lazy = ad.experimental.read_lazy(tmp_path / "cells.zarr")

    assert set(scloco.get.markers(lazy, gene_symbols="symbol")["reference"]) == {"12"}
    for name in scloco.get.__all__:
        # anndata may give a lazy index a name of its own.
        on_disk, in_memory = (getattr(scloco.get, name)(each).to_csv(index_label="") for each in (lazy, adata))
        assert on_disk == in_memory
    for name in scloco.pl.__all__:
        assert getattr(scloco.pl, name)(lazy, return_fig=True).axes
    assert scloco.pl.ranking(lazy, "1", show=False)[0].patches[0].get_facecolor() == (0, 1, 0, 1)
