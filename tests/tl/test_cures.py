"""Advice that is written as code is run as it is written, and has to end the trouble."""

import re
import warnings
from types import SimpleNamespace

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import KEY, planted, run, top, truth

import scloco


def complaint(call, *args, **options):
    """Return the text of a call's refusal or first warning."""
    with warnings.catch_warnings(), pytest.raises((UserWarning, ValueError, KeyError, TypeError)) as caught:  # noqa: PT012
        warnings.simplefilter("error", UserWarning)
        call(*args, **options)
    return caught.value.args[0]


def follow(advice, pattern, **names):
    for code in re.search(pattern, advice).groups():
        exec(code, {"sc": sc, "scloco": scloco, **names})


@pytest.mark.filterwarnings("ignore:The argument layer is deprecated")  # scanpy 1.13 still takes it
@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize("place", ["X", "layer", "raw"])
def test_values_that_were_not_logged(place, normalised):
    adata = scloco.datasets.planted_markers((90, 70, 50), 120, n_markers=5)
    if normalised:
        sc.pp.normalize_total(adata)
    adata.layers["mine"] = adata.X.copy()
    adata.raw = adata.copy() if place == "raw" else None
    options = {"layer": "mine"} if place == "layer" else {}
    pattern = r"Normalise \.raw: (.*)\.$" if place == "raw" else r"Run (.*\)) and (.*\)) first"
    follow(complaint(run, adata, **options), pattern, adata=adata)
    assert top(run(adata, **options)) == truth(adata)


def test_a_layer_of_counts_beside_a_logged_x(adata):
    adata.layers["counts"] = adata.X.expm1().ceil()
    assert "Pass use='X'" in complaint(run, adata, layer="counts")
    assert top(run(adata, use="X")) == truth(adata)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_names_that_repeat_in_x_and_in_raw(adata):
    adata.var.index = ["twin", "twin", *adata.var_names[2:]]
    adata.raw = adata.copy()
    follow(complaint(run, adata), r"Call (\S+)", adata=adata)
    follow(complaint(run, adata), r"They are in \.raw: (.*)\.$", adata=adata)
    assert top(run(adata)) == truth(adata)


def test_a_raw_with_other_names(adata):
    adata.raw = ad.AnnData(adata.X)
    follow(complaint(run, adata), r"the same names: (.*)\. A file", adata=adata, names=adata.var_names)
    assert top(run(adata)) == truth(adata)


def test_labels_that_scanpy_cannot_plot(adata, log):
    adata.obs["number"] = adata.obs["cell_type"].cat.codes
    run(adata, "number")
    follow(log.text, r"need labels that are strings: (.*)", adata=adata)
    assert sc.pl.rank_genes_groups_dotplot(adata, key=KEY, n_genes=2, dendrogram=False, show=False)


@pytest.mark.parametrize("getter", ["markers", "clusters", "resolutions", "panel"])
def test_a_missing_result(adata, getter):
    get = getattr(scloco.get, getter)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The top 10 did not settle")
        follow(complaint(get, adata), r"(?:make it with|Run) (.*)\.$", adata=adata, groupby="cell_type")
    assert len(get(adata))


def test_a_missing_or_unlike_ranking_to_compare_with(clean):
    follow(complaint(scloco.get.compare, clean), r"Make it with (.*\)), or", adata=clean)
    assert scloco.get.compare(clean)["shared"].any()
    clean.obs["other"] = clean.obs["cell_type"]
    sc.tl.rank_genes_groups(clean, "other")
    follow(complaint(scloco.get.compare, clean), r": (sc\.tl.*)\.$", adata=clean)
    assert scloco.get.compare(clean)["shared"].any()


def test_a_column_that_was_not_audited_or_has_changed(clean):
    clean.obs["half"] = np.resize(["x", "y"], clean.n_obs)
    follow(complaint(scloco.get.clusters, clean, groupby="half"), r"Run (.*)\.$", adata=clean)
    assert list(scloco.get.clusters(clean, groupby="half").index) == ["x", "y"]
    clean.obs["cell_type"] = np.roll(clean.obs["cell_type"], 3)
    follow(complaint(scloco.get.merged_labels, clean, key=KEY), r"Run (.*)\.$", adata=clean)
    assert scloco.get.merged_labels(clean).name == "cell_type_merged"


def test_a_mudata_is_pointed_to_its_modality(adata):
    mdata = SimpleNamespace(mod={"rna": adata, "protein": None}, uns={}, obs=pd.DataFrame())
    for call in (scloco.tl.cluster_loco, scloco.tl.audit_clusters, scloco.tl.select_panel):
        assert "mdata['rna'] (there: 'rna', 'protein')" in complaint(call, mdata, "cell_type")
    for call in (scloco.get.markers, scloco.get.clusters, scloco.get.panel, scloco.pl.compare):
        assert "mdata['rna']" in complaint(call, mdata)


def test_a_panel_size_that_forgot_the_included_genes(adata):
    include = adata.var_names[:20]
    advice = complaint(scloco.tl.select_panel, adata, "cell_type", include=include, n_genes=3)
    scloco.tl.select_panel(adata, "cell_type", include=include, n_genes=int(re.search(r"n_genes=(\d+)\.$", advice)[1]))
    assert (~scloco.get.panel(adata)["included"]).sum() == 3


def test_adding_to_a_ready_made_panel_of_over_a_thousand_genes():
    adata = planted((60, 60, 60), 2300, n_markers=3)
    include = adata.var_names[adata.var["marker_of"].isna()][:1100]
    scloco.tl.select_panel(adata, "cell_type", include=include, n_genes=1106)
    table = scloco.get.panel(adata)
    assert list(table["gene"][:1100]) == list(include)
    assert adata.var["marker_of"][table["gene"][1100:]].notna().sum() >= 5
    f1 = scloco.get.panel_accuracy(adata).groupby("n_genes")["f1"].mean()
    assert list(f1.index[49:]) == [50, 1100, 1106]
    assert f1[1106] > f1[1100] + 0.1
    assert "Lower n_genes to 2100" in complaint(
        scloco.tl.select_panel, adata, "cell_type", include=include, n_genes=2200
    )
