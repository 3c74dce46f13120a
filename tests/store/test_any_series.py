"""After any series of calls, subsets, renames, saves and loads, the tables agree, and speak of today's clusters."""

import re
import tempfile
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import KEY, planted, refused, run
from hypothesis import example, given, settings
from hypothesis import strategies as st

import scloco

pytestmark = pytest.mark.filterwarnings(
    "ignore:The method rename_categories is deprecated",
    "ignore:(This is the audit|Skipped clusters|No markers|The top 10 did not settle|Too few cells share)",
)
FOUND = f"{KEY}_clusters"


def over_split(adata, kind):
    """Cut one type in two at random, and number the pieces before the other types."""
    labels = adata.obs["planted"].to_numpy()
    labels = np.where(labels == kind, np.arange(adata.n_obs) % 2, (labels - kind) % 4 + 1)
    return pd.Categorical(labels.astype(str))


def options(adata, n):
    without_a_type = (adata.var["marker_of"] != "type 1").to_numpy()
    told = [{"covariates": "condition"}, {"batch_key": "donor"}, {"use_rep": "X_own"}, {"mask_var": without_a_type}]
    return [*told, {"rng": n}, {}][n % 6]


def subset(adata, n):
    return adata[np.random.default_rng(n).random(adata.n_obs) < 0.93].copy()


def saved_and_loaded(adata, n):
    with tempfile.TemporaryDirectory() as folder:
        adata.write_h5ad(path := Path(folder) / "cells.h5ad")
        return ad.read_h5ad(path)


def reopened_lazily(adata, n):
    with tempfile.TemporaryDirectory() as folder:
        adata.write_h5ad(path := Path(folder) / "cells.h5ad")
        with h5py.File(path) as file:
            on_disk = tables_of(ad.experimental.read_lazy(file))
    # anndata may name a lazy index.
    as_text = [{name: table.to_csv(index_label="") for name, table in t.items()} for t in (on_disk, tables_of(adata))]
    assert as_text[0] == as_text[1]


def concatenated(adata, n):
    halves = [adata[start::2].copy() for start in (0, 1)]
    run(halves[1], "leiden", rng=n, n_patches=200)
    joined = ad.concat(halves, merge="first", uns_merge=[None, "same", "unique", "first"][n % 4])
    return joined[adata.obs_names].copy() if set(adata.obs) <= set(joined.obs) else adata


def renamed(adata, n):
    names = list(adata.obs["leiden"].cat.categories)
    if n % 2:
        adata.rename_categories("leiden", [f"{name}'" for name in names])
    else:
        adata.obs["leiden"] = adata.obs["leiden"].cat.rename_categories(names[::-1]).cat.reorder_categories(names)


def dropped_and_renumbered(adata, n):
    names = adata.obs["leiden"].cat.categories
    if len(names) > 2:
        adata = adata[adata.obs["leiden"] != names[n % len(names)]].copy()
        adata.obs["leiden"] = adata.obs["leiden"].cat.rename_categories(list(map(str, range(len(names) - 1))))
    return adata


def clustered_again(adata, n):
    adata = subset(adata, n)
    adata.obs["leiden"] = over_split(adata, n % 4)
    return adata


def merged_in_place(adata, n):
    scloco.tl.audit_clusters(adata, "leiden")
    merged = scloco.get.merged_labels(adata)
    if merged.nunique() > 1:
        adata.obs["leiden"] = merged


def found_and_annotated(adata, n):
    if FOUND in adata.obs:
        return refused(adata, "would overwrite", groupby=None)
    run(adata, None, n_clusters=3, n_patches=200, confidence=True)
    adata.obs[FOUND] = adata.obs[FOUND].cat.rename_categories(lambda name: f"my {name}")
    adata.obs["copy of the annotation"] = adata.obs[FOUND]
    return adata


STEPS = {
    "rank": lambda adata, n: run(adata, "leiden", n_patches=200, **options(adata, n)),
    "nearest": lambda adata, n: run(adata, "leiden", n_patches=200, reference="nearest", **options(adata, n)),
    "audit": lambda adata, n: scloco.tl.audit_clusters(adata, "leiden", **options(adata, n)),
    "sweep": lambda adata, n: scloco.tl.audit_clusters(adata, ["donor", "leiden"]),
    "tree": lambda adata, n: scloco.tl.cluster_tree(adata, "leiden", **options(adata, n)),
    "sets": lambda adata, n: scloco.tl.gene_set_loco(adata, "leiden", {"some": adata.var_names[:30]}),
    "panel": lambda adata, n: scloco.tl.select_panel(adata, "leiden", n_genes=3),
    **{step.__name__: step for step in (subset, saved_and_loaded, reopened_lazily, concatenated, renamed)},
    **{step.__name__: step for step in (dropped_and_renumbered, clustered_again, merged_in_place, found_and_annotated)},
}
GETTERS = {
    "clusters": {"groupby": "leiden", "full": True},
    "merged_labels": {"groupby": "leiden"},
    **{name: {} for name in ("markers", "importances", "overview", "tree", "tree_labels", "panel", "panel_accuracy")},
    "gene_sets": {},
}


def tables_of(adata):
    """Return the tables that are given. Each refusal must name a tool."""
    tables = {}
    for getter, arguments in GETTERS.items():
        try:
            tables[getter] = getattr(scloco.get, getter)(adata, **arguments)
        except (KeyError, ValueError) as refusal:
            assert re.search(r"scloco\.tl\.", refusal.args[0])  # noqa: PT017
    return tables


@settings(max_examples=20)
@given(st.lists(st.tuples(st.sampled_from(sorted(STEPS)), st.integers(0, 11)), min_size=3, max_size=7))
@example([("tree", 0), ("renamed", 0), ("nearest", 2), ("subset", 0), ("audit", 3), ("reopened_lazily", 0)])
@example([("tree", 5), ("rank", 5), ("panel", 0), ("dropped_and_renumbered", 2), ("audit", 1), ("tree", 3)])
@example([("audit", 0), ("rank", 5), ("tree", 1), ("merged_in_place", 0), ("nearest", 5), ("clustered_again", 1)])
def test_any_series_of_everyday_steps(steps):
    adata = planted((90, 60, 50, 50), n_genes=60, n_markers=10)
    kinds = adata.obs["planted"] = adata.obs["cell_type"].cat.codes
    adata.obs["leiden"] = over_split(adata, 0)
    adata.obs["donor"] = np.arange(adata.n_obs) // 2 % 2
    adata.obs["condition"] = kinds.clip(1)
    adata.obsm["X_own"] = np.random.default_rng(0).normal(np.take([0, 20, 40, 42], kinds)[:, None], 1, (len(kinds), 2))
    for name, n in steps:
        result = STEPS[name](adata, n)
        adata = adata if result is None else result
        if "copy of the annotation" in adata.obs:
            assert list(adata.obs[FOUND]) == list(adata.obs["copy of the annotation"])
        tables = tables_of(adata)
        if "markers" in tables and adata.uns[KEY]["params"]["groupby"] == FOUND:
            del tables["markers"], tables["importances"]
        check_clusters_are_todays(adata, tables)
        check_agreement(adata, tables)
        if name == "nearest":
            references = tables["markers"].groupby("group", observed=True)["reference"].first().to_dict()
            assert references == scloco.get.clusters(adata, key=KEY)["closest"].to_dict()


def check_clusters_are_todays(adata, tables):
    labels = adata.obs["leiden"]
    for name, table in tables.items():
        if name in ("clusters", "overview"):
            assert set(table.index) == set(labels)
        if name not in ("merged_labels", "tree_labels", "tree"):
            links = table.filter(["group", "closest", "merged_as", "split_from", "highest_in", "against"])
            assert set(links.astype(object).stack().dropna()) <= set(labels)

    # A name that is today's could still be another cluster's.
    planted_in = adata.var["marker_of"].str[-1].dropna().astype(int)
    if "overview" in tables and adata.uns["cluster_tree"]["params"]["mask_var"] is None:
        for cluster, genes in tables["overview"]["genes"].items():
            assert not genes or planted_in[genes.split(", ")[0]] in set(adata.obs["planted"][labels == cluster])
    if "markers" in tables and adata.uns[KEY]["params"]["mask_var"] is None:
        for cluster, gene in tables["markers"].query("rank == 1 and marker")[["group", "gene"]].to_numpy():
            assert planted_in[gene] in set(adata.obs["planted"][labels == cluster])


def check_agreement(adata, tables):
    if "clusters" not in tables:
        assert "overview" not in tables
        return
    audit = tables["clusters"]
    labels = adata.obs["leiden"].astype(str)
    assert list(tables["merged_labels"]) == list(audit["merged_as"][labels])
    assert not (audit["merged_as"].duplicated(keep=False) & audit["borderline"]).any()
    mutual = audit[audit["closest"][audit["closest"]].to_numpy() == audit.index]
    assert list(mutual["verdict"]) == list(mutual["verdict"][mutual["closest"]])
    if "overview" in tables:
        audit = scloco.get.clusters(adata, key="cluster_tree", full=True)
        shared = ["n_cells", "verdict", "closest"]
        pd.testing.assert_frame_equal(tables["tree"].loc[audit.index, shared], audit[shared], check_dtype=False)
        shared += ["flags", "population_in_doubt"]
        pd.testing.assert_frame_equal(tables["overview"].loc[audit.index, shared], audit[shared])
        assert list(tables["tree_labels"]) == list(tables["overview"]["population"][labels])
        assert list(tables["tree_labels"].factorize()[0]) == list(audit["merge_into"][labels].factorize()[0])
