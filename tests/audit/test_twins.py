"""Nothing automatic joins two lineages. benchmarks/invariants.py holds real studies to the same."""

import numpy as np
import pytest
from helpers import audited, from_counts, treated_types
from hypothesis import given, settings
from hypothesis import strategies as st

import scloco
from scloco.audit.twins import TwinFinder

pytestmark = pytest.mark.filterwarnings("ignore:Too few cells share")


def merged(adata):
    labels = scloco.get.merged_labels(adata, merge_explained=True)
    return set(adata.obs["cell_type"].groupby(labels, observed=True).agg(lambda own: " ".join(sorted(set(own)))))


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([0, 0.01, 0.03]), st.booleans(), st.integers(3, 4))
def test_sorted_types_are_never_joined(seed, share_of_strays, is_treated, n_types):
    rng = np.random.default_rng(seed)
    kinds = np.repeat(range(n_types), 160)
    samples = np.where(rng.random(len(kinds)) < share_of_strays, rng.permutation(kinds), kinds)
    adata = treated_types(kinds, is_treated & (np.arange(len(kinds)) % 2 == 0), rng, sample=samples)
    assert audited(adata, batch_key="sample")["split_from"].isna().all()
    assert merged(adata) == set(adata.obs["cell_type"])


def test_two_clusters_alone_are_no_twins():
    kinds = np.repeat(range(2), 100)
    table = audited(treated_types(kinds, kinds < 0, np.random.default_rng(0), sample=kinds), covariates="sample")
    assert table["explained_by"].notna().all()
    assert table["split_from"].isna().all()


@pytest.mark.parametrize("share_of_strays", [0, 0.015])
def test_strays_do_not_make_twins_of_sorted_relatives(share_of_strays):
    rng = np.random.default_rng(0)
    kinds = np.repeat(range(4), 200)
    on = [kinds == kind for kind in range(4) for _ in range(5)] + [kinds < 2, kinds >= 2] * 40
    means = np.column_stack([*(0.05 + 4 * each for each in on), np.ones((len(kinds), 100))])
    strays = np.where(kinds < 2, rng.integers(2, 4, len(kinds)), rng.integers(2, size=len(kinds)))
    samples = np.where(rng.random(len(kinds)) < share_of_strays, strays, kinds)
    table = audited(from_counts(rng.poisson(means), cell_type=kinds.astype(str), sample=samples), covariates="sample")
    assert table["explained_by"].notna().all()
    assert table["split_from"].isna().all()


def test_a_split_that_cannot_be_told_from_a_covariate_says_so_and_shares_no_name(log):
    kinds = np.repeat(range(4), 100)
    adata = treated_types(kinds, np.zeros(400, bool), np.random.default_rng(0), sample=kinds)
    scloco.tl.cluster_tree(adata, "cell_type", covariates="sample")
    table = scloco.get.overview(adata, known_markers={"first": ["0", "1"]})
    assert set(table["flags"]) == {"confounded with sample"}
    assert table["known_as"].dropna().to_dict() == {"0": "first"}
    assert "Confounded with 'sample', which may be" in log.text


def test_donors_that_are_nested_in_a_condition_leave_the_blame_to_it(log):
    donors = np.arange(800) % 4
    adata = treated_types(np.repeat(range(4), 200), donors < 2, np.random.default_rng(0), donor=donors)
    assert set(audited(adata, covariates=["donor", "treated"])["explained_by"]) == {"treated"}
    assert merged(adata) == {f"{kind} {kind}+" for kind in range(4)}
    assert "Twins, of one type that 'treated' split: '0' and '0+';" in log.text


def test_joins_do_not_chain_through_a_third(monkeypatch):
    in_common = {(0, 1): 0.8, (1, 2): 0.9, (0, 2): 0.5}
    monkeypatch.setattr(TwinFinder, "_in_common", lambda _, a, b, __: in_common.get((min(a, b), max(a, b)), 1))
    cells = type("Cells", (), {"covariates": {"donor": None}})
    finder = TwinFinder(cells, np.ones(3), merged_as=np.arange(3), is_sound=np.ones(3, bool))
    assert finder.twins(np.zeros(3, int), split_from=np.array([1, 2, 1])).tolist() == [-1, 2, 1]
    in_common[0, 2] = 0.7
    assert finder.twins(np.zeros(3, int), split_from=np.array([1, 2, 1])).tolist() == [1, 2, 1]
