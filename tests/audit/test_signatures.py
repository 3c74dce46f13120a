"""Types whose genes are neither among the most variable nor in the leading components."""

import numpy as np
import pandas as pd
import pytest
from helpers import KEY, audited, planted, run, significant
from scanpy import AnnData
from scipy import sparse

import scloco
from scloco._base.execution import executing
from scloco.audit.signatures import SIGNATURE_GENES, find_signatures
from scloco.data import matrix
from scloco.data.columns import Columns

N_TYPES, N_CELLS, N_MARKERS, N_LOUD = 6, 40, 10, 2100


def hidden_types(rise=2.5, n_cells=N_CELLS):
    """Each type raises ten quiet genes, behind more loud genes than the audit takes."""
    rng, kinds = np.random.default_rng(0), np.repeat(range(N_TYPES), n_cells)
    raised = kinds[:, None] == np.repeat(range(N_TYPES), N_MARKERS)
    X = np.hstack([rng.normal(rise * raised), rng.normal(0, 2, (len(kinds), N_LOUD))])
    return AnnData(
        np.maximum(X / 2 + 4.05, 0.05).astype(np.float32), pd.DataFrame({"cell_type": kinds.astype(str)}).rename(str)
    )


def test_hidden_types_are_distinct_and_their_markers_significant():
    adata = run(hidden_types())
    table = scloco.get.clusters(adata, full=True)
    assert (table["verdict"] == "distinct").all()
    assert table["accuracy"].min() > 0.95
    for k in range(N_TYPES):
        assert significant(adata, group=str(k)) >= {str(k * N_MARKERS + n) for n in range(N_MARKERS)}


def test_arbitrary_labels_gain_nothing_from_choosing_genes():
    adata = run(hidden_types(rise=0))
    table = scloco.get.clusters(adata, full=True)
    assert (table["verdict"] == "noise").all()
    assert table["accuracy"].mean() < 1 / N_TYPES + 0.1
    assert not significant(adata)


def test_halves_of_a_hidden_type_find_each_other():
    adata = hidden_types()
    adata.obs.iloc[: N_CELLS // 2, 0] = "other half"
    table = audited(adata)
    assert list(table.index[table["verdict"] != "distinct"]) == ["0", "other half"]
    assert table["closest"]["0"] == "other half"


def test_signatures_on_a_panel_with_batches_may_add_no_gene():
    adata = planted([25] * 40, 300, n_markers=4)  # every gene is among the audit's variable ones
    adata.obs["donor"] = np.resize(["a", "b", "c"], adata.n_obs)
    assert (audited(adata, batch_key="donor")["n_batches"] == 3).all()


def test_a_column_with_missing_labels_is_audited_beside_a_whole_one():
    adata = hidden_types()
    adata.obs["some"] = adata.obs["cell_type"].where(np.arange(adata.n_obs) >= N_CELLS + 5)
    scloco.tl.audit_clusters(adata, ["cell_type", "some"])
    table = scloco.get.clusters(adata, key="cluster_audit", groupby="some", full=True)
    assert list(table["verdict"]) == ["distinct"] * (N_TYPES - 1)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_confidence_uses_signatures_outside_the_working_sample(layout, monkeypatch):
    monkeypatch.setattr(matrix, "BLOCK_VALUES", 30_000)
    adata = hidden_types(n_cells=2 * N_CELLS)
    adata.obs["batch"] = np.arange(adata.n_obs) % 2
    adata.X[:, :N_MARKERS] += 0.75 * adata.obs[["batch"]].to_numpy()
    adata.X = layout(adata.X)
    monkeypatch.setattr("scloco.data.survey.MAX_CELLS", 240)
    run(adata, n_patches=200, batch_key="batch", confidence=True)
    assert adata.obs[f"{KEY}_confidence"].min() > 0.5


def signatures_of(X, labels, confusion):
    with executing(1) as executor:
        return find_signatures(Columns.from_rows(X), labels, np.array(confusion), executor)


def test_a_signature_is_the_best_genes_against_the_clusters_that_it_is_taken_for():
    rng, labels = np.random.default_rng(0), np.repeat(range(3), 50)
    X = rng.normal(size=(150, 1200)).astype(np.float32)
    X[:50, 990:1020] += np.repeat([1.5, 4], SIGNATURE_GENES)
    X[:100, :30] += 9  # shared with its look-alike
    (found,) = signatures_of(X, labels, [[0.4, 0.6, 0], [0.05, 0.95, 0], [0, 0, 1]])
    assert set(found) == set(range(1020 - SIGNATURE_GENES, 1020))


@pytest.mark.parametrize(("worst", "n_signatures"), [(0.6, 0), (0.4, 2)])
def test_signatures_wait_for_a_cluster_that_is_mostly_missed(worst, n_signatures):
    labels = np.repeat(range(3), 30)
    X = np.random.default_rng(0).normal(5 * np.eye(3)[labels]).astype(np.float32)
    assert len(signatures_of(X, labels, [[worst, 1 - worst, 0], [0.2, 0.8, 0], [0, 0, 1]])) == n_signatures
