"""Results through subsetting, concatenating, renaming and rerunning: right tables or a cause, and nothing lost."""

import logging
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import KEY, audited, planted, refused, run, top, truth
from hypothesis import example, given, settings
from hypothesis import strategies as st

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
def test_leftovers_of_concatenating_are_explained_and_block_nothing(adata, strategy, key, log):
    halves = [run(adata[start::2].copy(), key_added=key, confidence=True) for start in (0, 1)]
    joined = ad.concat(halves, merge=strategy, uns_merge=strategy)
    if strategy == "first":
        scloco.get.markers(joined, key=key)
        assert "was made on other cells" in log.text
    else:
        with pytest.raises((KeyError, ValueError), match="Only parts" if strategy in ("same", "unique") else "make it"):
            scloco.get.markers(joined, key=key)
    assert top(run(joined, key_added=key, confidence=True), key=key) == truth(adata)


def test_labels_that_were_redone_under_the_same_names_are_noticed(adata, log):
    audited(run(adata))
    scloco.get.markers(adata[::-1].copy())
    assert "was made on" not in log.text
    adata.obs["cell_type"] = np.roll(adata.obs["cell_type"], 20)
    scloco.get.markers(adata)
    assert "was made on other labels" in log.text
    with pytest.raises(ValueError, match="other labels than the audit"):
        scloco.get.merged_labels(adata)


@pytest.mark.parametrize("options", [{}, {"groups": ["type 1"]}, {"reference": "type 0"}])
def test_every_table_follows_a_rename_past_a_skipped_cluster(adata, options):
    adata.obs["cell_type"] = ["pair"] * 2 + list(adata.obs["cell_type"][2:])
    audited(run(adata, **options))
    scloco.tl.select_panel(adata, "cell_type", n_genes=4)
    adata.rename_categories("cell_type", ["P", "A", "B", "C"])
    assert top(adata)["B"] == truth(adata)["type 1"]
    assert scloco.get.clusters(adata, key=KEY)["stability"]["B"] > 0
    for key in (KEY, "cluster_audit"):
        assert set(scloco.get.clusters(adata, key=key)["confused_with"]) <= {*"ABC"}
    tables = [scloco.get.markers, scloco.get.importances, scloco.get.panel, scloco.get.panel_accuracy]
    assert not any("type" in table(adata).to_csv() for table in tables)


def test_string_labels_become_categorical_and_sort_naturally(adata):
    adata.obs["numbered"] = np.take(["10", "2", "1"], adata.obs["cell_type"].cat.codes)
    assert run(adata, "numbered").uns[KEY]["names"].dtype.names == ("1", "2", "10")
    assert list(adata.obs["numbered"].cat.categories) == ["1", "2", "10"]


def saved_and_loaded(adata, n):
    with tempfile.TemporaryDirectory() as folder:
        adata.write_h5ad(path := Path(folder) / "cells.h5ad")
        return ad.read_h5ad(path)


def concatenated(adata, n):
    halves = [adata[start::2].copy() for start in (0, 1)]
    run(halves[1], rng=n, n_patches=200)
    joined = ad.concat(halves, merge="first", uns_merge=[None, "same", "unique", "first"][n % 4])
    return joined[adata.obs_names].copy() if set(adata.obs) <= set(joined.obs) else adata


def renamed(adata, n):
    names = [f"{name}'" for name in adata.obs["cell_type"].cat.categories]
    if n % 2:
        adata.rename_categories("cell_type", names)
    else:
        adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(names)


def clustered(adata, n):
    if FOUND in adata.obs and str(adata.obs[FOUND].iloc[0]).startswith("my"):
        return refused(adata, "would overwrite", groupby=None)
    return run(adata, None, n_clusters=3, n_patches=200, confidence=True)


def annotated(adata, n):
    if FOUND in adata.obs:
        adata.obs["copy of the annotation"] = annotate(adata)


def clustered_again(adata, n):
    """Take a subset, and cluster it into the same column. Another type gets the names of the pieces."""
    subset = adata[np.random.default_rng(n).random(adata.n_obs) < 0.93].copy()
    subset.obs["leiden"] = over_split(subset, (n + 1) % 3)
    return subset


def over_split(adata, kind):
    labels = adata.obs["planted"].str[-1].astype(int).to_numpy()
    labels = np.where(labels == kind, np.arange(adata.n_obs) % 2, (labels - kind) % 3 + 1)
    return pd.Categorical(labels.astype(str))


def merged_in_place(adata, n):
    scloco.tl.audit_clusters(adata, "leiden")
    adata.obs["leiden"] = scloco.get.merged_labels(adata)


def ranked_and_audited(adata, n):
    run(adata, "leiden", n_patches=200)
    scloco.tl.audit_clusters(adata, "leiden")
    assert scloco.get.clusters(adata)["stability"].isna().all()


def reopened_lazily(adata, n):
    with tempfile.TemporaryDirectory() as folder:
        adata.write_h5ad(path := Path(folder) / "cells.h5ad")
        with h5py.File(path) as file:
            lazy = ad.experimental.read_lazy(file)
            for getter in GETTERS:
                assert answer(lazy, getter).as_text() == answer(adata, getter).as_text()


STEPS = {
    "subset": lambda adata, n: adata[np.random.default_rng(n).random(adata.n_obs) < 0.93].copy(),
    "rank": lambda adata, n: run(adata, n_patches=200, reference=["rest", "nearest"][n % 2]),
    "audit": lambda adata, n: scloco.tl.audit_clusters(adata, ["cell_type", "leiden"][n % 2]),
    "panel": lambda adata, n: scloco.tl.select_panel(adata, "cell_type", n_genes=3),
    "tree": lambda adata, n: scloco.tl.cluster_tree(adata, "leiden"),
    **{step.__name__: step for step in (saved_and_loaded, concatenated, renamed, clustered, annotated)},
    **{step.__name__: step for step in (clustered_again, merged_in_place, ranked_and_audited, reopened_lazily)},
}
GETTERS = ["markers", "importances", "clusters", "merged_labels", "resolutions", "panel", "panel_accuracy"]
GETTERS += ["overview", "tree_labels"]


@dataclass(eq=False)
class Answer(logging.Handler):
    """What a getter returned, logged or refused."""

    table: object = None
    log: str = ""
    refusal: str = ""

    def __post_init__(self):
        super().__init__()

    def emit(self, record):
        self.log += record.getMessage()

    def as_text(self):
        return self.refusal or self.table.to_csv(index_label="")  # anndata may name a lazy index


def answer(adata, getter):
    sc.settings._root_logger.addHandler(heard := Answer())
    try:
        heard.table = getattr(scloco.get, getter)(adata)
    except (KeyError, ValueError) as error:
        heard.refusal = error.args[0]
    finally:
        sc.settings._root_logger.removeHandler(heard)
    return heard


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(sorted(STEPS)), st.integers(0, 7)), min_size=3, max_size=7))
@example([("ranked_and_audited", 0), ("subset", 0), ("clustered_again", 0), ("reopened_lazily", 0), ("audit", 1)])
@example([("tree", 0), ("subset", 0), ("clustered_again", 0), ("tree", 0), ("merged_in_place", 0)])
@example([("panel", 0), ("rank", 1), ("merged_in_place", 0), ("renamed", 1), ("reopened_lazily", 0)])
def test_any_series_of_everyday_steps(steps):
    adata = planted(n_genes=60, n_markers=10)
    adata.obs["planted"] = adata.obs["cell_type"].astype(str)
    adata.obs["leiden"] = over_split(adata, 0)
    for name, n in [("clustered", 0), *steps]:
        result = STEPS[name](adata, n)
        adata = adata if result is None else result
        if "copy of the annotation" in adata.obs:
            assert list(adata.obs[FOUND]) == list(adata.obs["copy of the annotation"])
        assert list(adata.obs["cell_type"].str.rstrip("'")) == list(adata.obs["planted"])
        for getter in GETTERS:
            check(adata, getter)


def check(adata, getter):
    """A getter describes the present labels, or says what it was made on, or names a cure that works."""
    heard = answer(adata, getter)
    if heard.refusal:
        assert "scloco.tl." in heard.refusal
        if cure := re.search(r"Run (scloco.*\)), and", heard.refusal):
            exec(cure[1], {"scloco": scloco, "adata": (adata := adata.copy())})
            assert not answer(adata, getter).refusal
    elif getter in ("merged_labels", "tree_labels"):
        column = adata.obs[heard.table.name.rpartition("_")[0]]
        types = adata.obs["planted"].groupby(column, observed=True).agg(lambda kinds: kinds.mode()[0])
        assert (column.map(types).groupby(heard.table, observed=True).nunique() == 1).all()
    elif "was made on" not in heard.log and "group" in heard.table:
        check_table(adata, getter, heard.table)


def check_table(adata, getter, table):
    if getter == "clusters":
        sizes = [
            adata.obs[column].value_counts().to_dict()
            for column in ("cell_type", "leiden", FOUND)
            if column in adata.obs
        ]
        assert table["n_cells"].to_dict() in sizes
        return
    column = "cell_type" if "panel" in getter else adata.uns[KEY]["params"]["groupby"]
    assert set(table["group"].dropna()) <= set(adata.obs[column])
    if getter == "markers":
        for group, gene, fraction in table.query("rank == 1")[["group", "gene", "pct_group"]].to_numpy():
            assert fraction == pytest.approx((adata[adata.obs[column] == group, gene].X.toarray() > 0).mean())
