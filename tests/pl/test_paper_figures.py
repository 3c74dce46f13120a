"""The plots that go into a paper."""

import numpy as np
import pytest
from helpers import from_counts, run

import scloco

LINEAGES = {"t1": "T or NK", "t2": "T or NK", "nk": "T or NK", "b": "b", "mono": "Myeloid", "dc": "Myeloid"}


def branch_labels(ax):
    return {text.get_text(): text.xy[1] for text in ax.texts}


def test_the_tree_takes_the_users_genes_in_their_order(tree):
    genes = ["other_3", "DC_0", "t_1"]
    _, dots = scloco.pl.tree(tree, genes=genes, show=False)
    assert [label.get_text() for label in dots.get_xticklabels()] == ["other_3", "dc_0", "t_1"]
    rows = [label.get_text().split()[0] for label in dots.get_yticklabels()]
    means = tree[:, "dc_0"].to_df().groupby(tree.obs["cell_type"], observed=True).mean()["dc_0"][rows]
    np.testing.assert_allclose(dots.collections[0].get_array().reshape(6, 3)[:, 1], means / means.max(), atol=1e-3)

    _, dots = scloco.pl.tree(tree, genes={"$a$": ["b_0", "b_1"], "other": "nk_0"}, show=False)
    assert {text.get_text(): text.xy[0] for text in dots.texts} == {"$a$": 0.5, "other": 2}
    with pytest.raises(KeyError, match="no 'CD3D' among its genes"):
        scloco.pl.tree(tree, genes=["t_0", "CD3D"])


def test_a_lineage_stands_once_on_its_largest_branch(tree):
    tree.obs["lineage"] = tree.obs["cell_type"].map(LINEAGES)
    branches, dots = scloco.pl.tree(tree, lineages="lineage", show=False)
    rows = [LINEAGES[label.get_text().split()[0]] for label in dots.get_yticklabels()]
    assert len(branches.texts) == 2
    assert {name: rows[round(row)] for name, row in branch_labels(branches).items()} == {
        "T or NK": "T or NK",
        "Myeloid": "Myeloid",
    }


def test_no_lineage_is_drawn_over_a_cluster_that_lacks_it(tree):
    tree.obs["lineage"] = tree.obs["cell_type"].map({"t1": "X", "t2": "X", "dc": "X"}).astype(object)
    is_nk = tree.obs["cell_type"] == "nk"
    tree.obs.loc[is_nk, "lineage"] = np.resize(["X", "X", "Y"], is_nk.sum())
    with pytest.warns(UserWarning, match="cells of 'nk' have several values"):
        branches, _ = scloco.pl.tree(tree, lineages="lineage", show=False)
    assert [text.get_text() for text in branches.texts] == ["X", "X"]


def test_strong_markers_differ_in_the_plot_of_batches():
    kinds = np.repeat(["a", "b"], 300)
    of_a = np.where(kinds[:, None] == "a", [30, 300], 0.5)
    counts = np.random.default_rng(0).poisson(np.hstack([of_a, of_a[::-1], np.full((600, 40), 50)]))
    adata = run(from_counts(counts, cell_type=kinds, donor=np.resize(list("xyz"), 600)), batch_key="donor")
    image = scloco.pl.batches(adata, "a", n_genes=2, show=False)[1].images[0]
    assert image.get_array().min() > 5
    first, second = image.to_rgba(image.get_array())[:, 0]
    assert np.abs(first - second).sum() > 0.3
