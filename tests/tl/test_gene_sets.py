"""The share of a cluster's separation that a set of genes carries."""

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from helpers import blood, from_counts, refused
from hypothesis import given, settings
from hypothesis import strategies as st

import scloco
from scloco.data.sample import choose_cells

SETS = {family: [f"{family}_{n}" for n in range(8)] for family in ("nk", "t", "dc", "other")}


def shares(adata, sets, groupby="cell_type", **options):
    scloco.tl.gene_set_loco(adata, groupby, sets, **options)
    return scloco.get.gene_sets(adata).set_index(["group", "gene_set"])


def two_groups(seed, n_cells=150, n_genes=200):
    """Genes 0 to 9 are higher in "a", and 10 to 19 in "b"."""
    kind = np.repeat(["a", "b"], n_cells)
    mean = np.full((len(kind), n_genes), 0.8)
    mean[:n_cells, :10] = mean[n_cells:, 10:20] = 2.5
    return from_counts(np.random.default_rng(seed).poisson(mean), cell_type=kind)


def separation(first, second, floor):
    """Learn a discriminant on nine folds of two lists of folds, and measure the distance that it gives the tenth."""
    distances = []
    for held_out in range(10):
        learning = [np.vstack(folds[:held_out] + folds[held_out + 1 :]) for folds in (first, second)]
        unit = np.sqrt((learning[0].var(axis=0) + learning[1].var(axis=0)) / 2) + floor
        effect = (learning[0].mean(axis=0) - learning[1].mean(axis=0)) / unit
        is_used = np.abs(effect) >= max(3 * np.sqrt(2 / len(learning[0])), 0.4)
        weights = effect * is_used / unit
        distances.append((first[held_out] @ weights).mean() - (second[held_out] @ weights).mean())
    return np.mean(distances)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sets(st.integers(0, 40), min_size=1), st.sampled_from([30, 150]))
def test_a_share_is_what_goes_when_the_genes_are_really_removed(seed, genes, n_cells):
    adata = two_groups(seed, n_cells)
    found = shares(adata, {"set": list(map(str, genes))}, groups="a", reference="b")["share"].item()

    order = choose_cells(adata.obs["cell_type"].cat.codes.to_numpy(), None, 0, None).cells
    values = adata.X.toarray().astype(float)
    sides = [values[order[order < n_cells]], values[order[order >= n_cells]]]
    floor = 0.15 * np.sqrt((sides[0].var(axis=0) + sides[1].var(axis=0)) / 2).mean()
    whole = separation(*([side[fold::10] for fold in range(10)] for side in sides), floor)
    without = separation(*([np.delete(side, list(genes), 1)[fold::10] for fold in range(10)] for side in sides), floor)
    assert found == pytest.approx(1 - without / whole, abs=1e-4)


def test_a_slight_shift_of_many_genes_takes_no_share_however_many_the_cells():
    kind = np.repeat(["a", "b"], 2000)
    values = np.random.default_rng(0).normal(3, 0.5, (len(kind), 200)).astype("f")
    values[kind == "a", :5] += 0.75
    values[kind == "a", 100:] += 0.1
    adata = ad.AnnData(values, pd.DataFrame({"cell_type": kind}).rename(str))
    assert shares(adata, {"set": list("01234")}, groups="a", reference="b")["share"].item() == pytest.approx(1)


def test_the_standard_error_is_the_spread_between_data_sets():
    tables = [shares(two_groups(seed), {"set": list("01234")}, groups="a", reference="b") for seed in range(30)]
    table = pd.concat(tables)
    assert table["share"].mean() == pytest.approx(0.25, abs=0.02)
    assert 0.7 < table["se"].mean() / table["share"].std() < 1.4


def test_a_random_set_of_that_size_and_expression_gets_the_expected_share():
    adata = two_groups(0, n_genes=500)
    rng = np.random.default_rng(0)
    by_mean = adata.to_df().mean().sort_values().index
    sets = {
        f"{name} {n}": rng.choice(pool, 10, replace=False)
        for name, pool in {"high": by_mean[-40:], "low": by_mean[:40]}.items()
        for n in range(200)
    }
    table = shares(adata, sets, groups="a", reference="b").droplevel("group")
    means = table.groupby(table.index.str[:3])[["share", "expected"]].mean()
    np.testing.assert_allclose(means["share"], means["expected"], atol=0.02)
    assert means["expected"]["hig"] > 0.2


def test_the_table_names_the_reference_the_genes_and_their_direction(log):
    adata = blood()
    table = shares(adata, SETS | {"partly absent": ["NK_0", "absent"]})
    closest = scloco.get.clusters(adata)["closest"]
    assert table["reference"].groupby("group", observed=True).first().to_dict() == closest.to_dict()
    assert set(table.loc["nk"].index[:2]) == {"nk", "t"}
    assert table.loc["nk", "share"][:2].sum() == pytest.approx(1, abs=0.03)
    assert {gene[:2] + gene[-1] for gene in table["genes"]["nk", "nk"].split(", ")} == {"nk↑"}
    assert {gene[-1] for gene in table["genes"]["nk", "t"].split(", ")} == {"↓"}
    assert table["n_genes"]["nk", "partly absent"] == 1
    assert table.loc["t1", "share"].isna().all()
    assert "do not tell 't1', 't2' from the reference" in log.text
    assert shares(adata, SETS, reference="rest")["share"]["t1", "t"] > 0.3


def test_with_batch_key_a_set_that_only_follows_the_batch_gets_no_share():
    adata = two_groups(0, 300)
    in_first = np.random.default_rng(1).random(600) < np.repeat([0.85, 0.15], 300)
    adata.obs["batch"] = in_first
    adata.X = adata.X.toarray()
    adata.X[in_first, 50:70] += 2
    sets = {"batch": list(map(str, range(50, 70)))}
    assert shares(adata, sets)["share"].min() > 0.4
    assert shares(adata, sets, batch_key="batch")["share"].abs().max() < 0.02


def test_the_rest_is_weighed_by_its_cells_and_not_by_the_samples(monkeypatch):
    rng = np.random.default_rng(0)
    kind = np.repeat(["target", "large", "small"], [100, 1800, 100])
    mean = np.full((2000, 100), 1.0)
    mean[kind == "large", :10] = mean[kind == "small", 10:20] = 4
    monkeypatch.setattr("scloco.data.survey.MAX_CELLS", 300)
    table = shares(from_counts(rng.poisson(mean), cell_type=kind), {"large": list("0123456789")}, reference="rest")
    assert table["share"]["target", "large"] > 0.9


@pytest.mark.filterwarnings("ignore:The data type .* Zarr V3", "ignore:.*(zarr v2|autosharding|Consolidated)")
@pytest.mark.parametrize("storage", ["dense", "backed", "dask", "h5ad", "zarr"])
def test_any_storage_gives_the_same_table_and_it_saves(storage, tmp_path):
    adata = blood()
    sets = SETS | {"a/b": ["b_0"]}
    expected = shares(adata, sets)
    if storage in ("h5ad", "zarr"):
        getattr(adata, f"write_{storage}")(tmp_path / "cells")
        found = scloco.get.gene_sets(getattr(ad, f"read_{storage}")(tmp_path / "cells")).set_index(
            ["group", "gene_set"]
        )
    else:
        if storage == "backed":
            adata.write_h5ad(tmp_path / "cells.h5ad")
            adata = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
        else:
            adata.X = adata.X.toarray() if storage == "dense" else da.from_array(adata.X.toarray(), (200, 70))
        found = shares(adata, sets)
        adata.file.close()
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)


def test_refusals(monkeypatch):
    def tool(adata, groupby, sets, **options):
        scloco.tl.gene_set_loco(adata, groupby, sets, **options)

    refused(blood(), "None of the genes of gene_sets", tool=tool, sets={"x": ["CD3D"]})
    refused(blood(), "reference names 'T'", tool=tool, sets=SETS, reference="T")
    monkeypatch.setattr("scloco.tl._gene_set_loco.MAX_GENE_SETS", 3)
    refused(blood(), "4 gene sets exceed", tool=tool, sets=SETS)


def test_the_plot_writes_out_the_shares_that_are_above_chance():
    adata = blood()
    table = shares(adata, SETS)
    ax = scloco.pl.gene_sets(adata, show=False)
    rows = [label.get_text() for label in ax.get_yticklabels()]
    columns = [label.get_text().split(" vs. ")[0] for label in ax.get_xticklabels()]
    written = {(columns[text.get_position()[0]], rows[text.get_position()[1]]): text.get_text() for text in ax.texts}
    assert "other" not in rows
    assert ("nk", "nk") in written
    assert written == {place: f"{100 * table['share'][place]:.0f}" for place in written}
