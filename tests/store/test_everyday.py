"""Results through subsetting, concatenating, renaming and rerunning: right tables or a cause, and nothing lost."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import KEY, audited, refused, run, top, truth

import scloco
from scloco.inputs.loading import holds_measurements

pytestmark = pytest.mark.filterwarnings(
    "ignore:The method rename_categories is deprecated",
    "ignore:The data type .* Zarr V3",
    "ignore:.*(zarr v2|autosharding|Consolidated)",
    "ignore:Skipped clusters",
)
FOUND = f"{KEY}_clusters"


def annotate(adata):
    adata.obs[FOUND] = adata.obs[FOUND].cat.rename_categories(lambda name: f"my {name}")
    return adata.obs[FOUND].copy()


def test_an_annotation_of_the_found_clusters_is_never_lost(adata):
    mine = annotate(run(adata, None, n_clusters=3))
    assert list(top(adata)) == ["my 0", "my 1", "my 2"]
    adata.uns[f"{FOUND}_colors"] = ["red", "green", "blue"]
    refused(adata, r"would overwrite \.obs", groupby=None, n_clusters=3)
    pd.testing.assert_series_equal(run(adata).obs[FOUND], mine)
    assert f"{FOUND}_colors" in adata.uns


def test_found_clusters_that_were_merged_by_hand_are_kept_aside(adata, log):
    mine = run(adata, None, n_clusters=3).obs[FOUND].astype(str).replace("2", "1")
    adata.obs[FOUND] = mine
    assert list(run(adata, None, n_clusters=3).obs[f"{FOUND}_1"]) == list(mine)
    assert f"kept as '{FOUND}_1'" in log.text


def test_found_clusters_stay_while_another_result_needs_them(adata):
    audited(run(adata, None, n_clusters=3), FOUND)
    assert FOUND in run(adata).obs


@pytest.mark.skipif(not hasattr(ad.experimental, "read_lazy"), reason="anndata is too old")
def test_a_rerun_on_a_lazy_anndata(adata, tmp_path):
    run(adata, None, n_clusters=3).write_zarr(tmp_path / "cells.zarr")
    lazy = run(ad.experimental.read_lazy(tmp_path / "cells.zarr"))
    assert FOUND not in lazy.obs
    assert top(lazy) == truth(adata)


def test_a_write_that_fails_changes_nothing(adata, monkeypatch):
    before = run(adata, None, n_clusters=3).copy()

    def fail_once(self, value):
        monkeypatch.undo()
        raise MemoryError

    monkeypatch.setattr(ad.AnnData, "var", property(ad.AnnData.var.fget, fail_once))
    refused(adata, None, MemoryError)
    pd.testing.assert_frame_equal(adata.obs, before.obs)
    np.testing.assert_array_equal(adata.varm[KEY], before.varm[KEY])
    assert top(adata) == top(before)


@pytest.mark.parametrize("key", [KEY, "mine"])
@pytest.mark.parametrize("strategy", [None, "same", "unique", "first", "only"])
def test_leftovers_of_concatenating_are_explained_and_block_nothing(adata, strategy, key):
    halves = [run(adata[start::2].copy(), key_added=key, confidence=True) for start in (0, 1)]
    joined = ad.concat(halves, merge=strategy, uns_merge=strategy)
    cause = {"first": "other labels or cells", "same": "Only parts", "unique": "Only parts"}.get(strategy, "make it")
    with pytest.raises((KeyError, ValueError), match=cause):
        scloco.get.markers(joined, key=key)
    assert top(run(joined, key_added=key, confidence=True), key=key) == truth(adata)


def test_labels_that_were_redone_under_the_same_names_are_noticed(adata, log):
    audited(run(adata))
    scloco.get.markers(adata[::-1].copy())
    assert "was made on" not in log.text
    adata.obs["cell_type"] = np.roll(adata.obs["cell_type"], 20)
    for getter in (scloco.get.markers, scloco.get.merged_labels):
        with pytest.raises(ValueError, match="other labels or cells"):
            getter(adata)


@pytest.mark.parametrize("options", [{}, {"groups": ["type 1"]}, {"reference": "type 0"}])
def test_every_table_follows_a_rename_past_a_skipped_cluster(adata, options):
    adata.obs["cell_type"] = ["pair"] * 2 + list(adata.obs["cell_type"][2:])
    audited(run(adata, **options))
    scloco.tl.select_panel(adata, "cell_type", n_genes=4)
    adata.rename_categories("cell_type", ["P", "A", "B", "C"])
    assert top(adata)["B"] == truth(adata)["type 1"]
    assert scloco.get.clusters(adata, key=KEY, full=True)["stability"]["B"] > 0
    for key in (KEY, "cluster_audit"):
        assert set(scloco.get.clusters(adata, key=key)["closest"]) <= {*"ABC"}
    tables = [scloco.get.markers, scloco.get.importances, scloco.get.panel, scloco.get.panel_accuracy]
    assert not any("type" in table(adata).to_csv() for table in tables)


def test_string_labels_become_categorical_and_sort_naturally(adata):
    adata.obs["numbered"] = np.take(["10", "2", "1"], adata.obs["cell_type"].cat.codes)
    assert run(adata, "numbered").uns[KEY]["names"].dtype.names == ("1", "2", "10")
    assert list(adata.obs["numbered"].cat.categories) == ["1", "2", "10"]


def test_a_rerun_with_confidence_on_a_subset_replaces_the_column(adata, log):
    subset = run(adata, confidence=True)[::2].copy()
    columns = list(subset.obs)
    assert list(run(subset, confidence=True).obs) == columns
    assert "has changed" not in log.text


def test_a_side_run_does_not_change_what_a_getter_without_a_key_returns(tree):
    before = scloco.get.merged_labels(tree)
    tree.obs["phase"] = np.resize(["G1", "S"], tree.n_obs)
    scloco.tl.audit_clusters(tree, "phase", key_added="side")
    pd.testing.assert_series_equal(scloco.get.merged_labels(tree), before)
    assert list(scloco.get.clusters(tree, groupby="phase").index) == ["G1", "S"]


@pytest.mark.parametrize("first_key", ["cluster_audit", "mine"])
def test_no_later_side_run_changes_the_full_audit(adata, first_key):
    scloco.tl.audit_clusters(adata, "cell_type", key_added=first_key)
    before = scloco.get.clusters(adata, full=True)
    adata.obs["phase"] = np.resize(["G1", "S"], adata.n_obs)
    run(adata, key_added="a side")
    scloco.tl.audit_clusters(adata, "phase", key_added="another")
    pd.testing.assert_frame_equal(scloco.get.clusters(adata, full=True), before)


@pytest.mark.parametrize("dtype", [np.int32, float, "category"])
def test_rs_missing_integer_is_missing(adata, dtype):
    codes = np.where(np.arange(adata.n_obs) < 20, -(2**31), adata.obs["cell_type"].cat.codes.astype(int))
    adata.obs["from_r"] = pd.Series(codes, adata.obs_names).astype(dtype)
    assert audited(adata, "from_r")["n_cells"].to_dict() == {"0": 70, "1": 70, "2": 50}
    refused(adata, "20 cells have no batch", batch_key="from_r")


@pytest.mark.parametrize("n_cells", [500, 200_000])
def test_whole_numbers_measure_or_name_at_any_number_of_cells(n_cells):
    rng = np.random.default_rng(0)
    assert holds_measurements(pd.Series(rng.integers(200, 3000, n_cells)))
    assert not holds_measurements(pd.Series(np.arange(n_cells) % 150))
    assert not holds_measurements(pd.Series(1000 + np.arange(n_cells) % 30))


def test_composition_gives_a_measurements_median(tree):
    tree.obs["n_genes"] = np.arange(tree.n_obs)
    assert scloco.get.overview(tree, composition="n_genes")["n_genes: median"]["t1"] == 54.5
