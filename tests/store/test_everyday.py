"""Results through subsetting, concatenating, renaming and rerunning: right tables or a cause, and nothing lost."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import KEY, audited, refused, run, top, truth

import scloco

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
