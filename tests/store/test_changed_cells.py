"""Results whose cells or labels have changed since."""

import warnings

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_result, audited, planted, run, slices, top
from scipy import sparse

import scloco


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
    with pytest.raises(ValueError, match="other labels or cells"):
        scloco.get.merged_labels(subset)
    audited(subset, "leiden")
    assert scloco.get.merged_labels(subset).nunique() == 3


def test_merges_are_not_applied_to_pieces_of_one_old_cluster(cut):
    subset = cut[300:].copy()
    subset.obs["leiden"] = pd.Categorical([*"012" * 20])
    with pytest.raises(ValueError, match="other labels or cells"):
        scloco.get.merged_labels(subset)


def test_merges_are_not_applied_to_new_cells_under_the_same_labels(cut):
    other = cut.copy()
    other.obs_names += "-other"
    with pytest.raises(ValueError, match="other labels or cells"):
        scloco.get.merged_labels(ad.concat([cut, other], uns_merge="first"))
    assert list(scloco.get.merged_labels(other)) == list(scloco.get.merged_labels(cut))


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
@pytest.mark.parametrize("repeated_names", [False, True])
@pytest.mark.parametrize("cells", [np.s_[::-7], np.s_[1::3], np.s_[200:]])
def test_a_plain_subset_keeps_its_merges(cut, cells, repeated_names):
    if repeated_names:
        cut.obs_names = [str(n % 100) for n in range(cut.n_obs)]
        audited(cut, "leiden")
    of_subset, of_all = scloco.get.merged_labels(cut[cells].copy()), scloco.get.merged_labels(cut).iloc[cells]
    assert list(of_subset.factorize()[0]) == list(of_all.factorize()[0])


def test_a_lost_head_does_not_lend_its_name_to_another_cluster(cut):
    subset = cut[cut.obs["leiden"] != "0"].copy()
    subset.obs["leiden"] = subset.obs["leiden"].cat.rename_categories({"5": "0"})
    merged = scloco.get.merged_labels(subset)
    assert merged.nunique() == 4
    assert (merged.groupby(subset.obs["cell_type"], observed=True).nunique() == 1).all()


def test_after_dropping_a_cluster_and_renumbering_each_table_has_the_new_numbers_or_refuses(cut):
    scloco.tl.cluster_tree(run(cut, "leiden"), "leiden")
    scloco.tl.select_panel(cut, "leiden", n_genes=3)
    before = top(cut)
    subset = cut[cut.obs["leiden"] != "3"].copy()
    subset.obs["leiden"] = subset.obs["leiden"].cat.rename_categories({"4": "3", "5": "4"})
    assert top(subset) == {new: before[old] for new, old in zip("01234", "01245", strict=True)}
    assert scloco.get.tree_labels(subset).iloc[-1] == "4"
    for getter in ("clusters", "overview", "tree", "tree_markers", "resolutions", "panel", "panel_accuracy"):
        with pytest.raises(ValueError, match="clusters that are gone, then called '3'"):
            getattr(scloco.get, getter)(subset)


@pytest.mark.filterwarnings("ignore:The method rename_categories is deprecated")
def test_renaming_a_copy_leaves_the_names_of_the_original(cut):
    run(cut, "leiden").copy().rename_categories("leiden", list("abcdef"))
    assert list(top(cut[cut.obs["leiden"] != "5"].copy())) == list("01234")
    del cut.obs["leiden"]
    assert list(scloco.get.clusters(cut).index) == list(top(cut)) == list("012345")


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
@pytest.mark.parametrize("storage", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def test_cells_that_stand_twice_count_once(storage, log):
    adata = planted([300], 300, n_markers=1)
    adata.obs["slice"] = slices(adata, 3)
    adata.X = storage(adata.X.toarray())
    twice = ad.concat([adata, adata[:200]])
    for each in (adata, twice):
        scloco.tl.audit_clusters(each, "slice")
        with warnings.catch_warnings(action="ignore"):
            run(each, "slice")
    assert "left out 200 cells that are exact copies" in log.text
    pd.testing.assert_frame_equal(*(scloco.get.clusters(each, full=True) for each in (adata, twice)))
    assert_same_result(adata, twice)
    assert scloco.get.merged_labels(twice).notna().all()


def test_cells_that_are_equal_in_their_few_genes_are_no_copies():
    values = np.random.default_rng(0).integers(1, 3, (200, 4)).astype("f")
    adata = ad.AnnData(np.log1p(values), pd.DataFrame({"cell_type": list("ab") * 100}).rename(str))
    assert list(audited(adata)["n_cells"]) == [100, 100]


def test_merging_in_place_and_auditing_again_needs_no_key(cut, log):
    run(cut, "leiden").obs["leiden"] = scloco.get.merged_labels(cut)
    scloco.tl.audit_clusters(cut, "leiden")
    assert list(scloco.get.clusters(cut)["verdict"]) == ["distinct"] * 4
    assert list(scloco.get.merged_labels(cut)) == list(cut.obs["leiden"])
    assert "was made on" not in log.text


def test_after_a_sweep_the_ranked_column_is_still_meant(cut):
    run(cut, "leiden")
    scloco.tl.audit_clusters(cut, ["cell_type", "leiden"])
    table = scloco.get.clusters(cut)
    assert list(table.index) == list("012345")


@pytest.mark.filterwarnings("ignore:This is the audit")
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
    scloco.tl.gene_set_loco(adata, "cell_type", {"some": adata.var_names[:30]})
    adata.write_zarr(tmp_path / "cells.zarr")
    lazy = ad.experimental.read_lazy(tmp_path / "cells.zarr")

    assert set(scloco.get.markers(lazy, gene_symbols="symbol")["reference"]) == {"12"}
    lists = dict.fromkeys(["name_scores", "gene_lists"], ({"some": adata.var_names[:5]},))

    def arguments(name, data):
        return [{"first": data, "second": data}] if name == "shared_markers" else [data, *lists.get(name, [])]

    assert scloco.get.methods(lazy) == scloco.get.methods(adata)
    for name in sorted(set(scloco.get.__all__) - {"methods"}):
        # anndata may give a lazy index a name of its own.
        tables = (getattr(scloco.get, name)(*arguments(name, each)) for each in (lazy, adata))
        on_disk, in_memory = (table.to_csv(index_label="") for table in tables)
        assert on_disk == in_memory
    for name in scloco.pl.__all__:
        assert getattr(scloco.pl, name)(*arguments(name, lazy), return_fig=True).axes
    assert scloco.pl.ranking(lazy, "1", show=False)[0].patches[0].get_facecolor()[:3] == (0, 1, 0)
