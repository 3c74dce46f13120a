"""What must hold on any study, on small simulated ones. benchmarks/invariants.py holds real ones to the same."""

import numpy as np
import pytest
from helpers import from_counts, run, significant
from hypothesis import given, settings
from hypothesis import strategies as st

import scloco
from scloco._base.reasons import WhyNot

pytestmark = pytest.mark.filterwarnings("ignore:No markers for", "ignore:Too few cells share")

N_OWN = 12


def study(rng, sizes, n_donors):
    """Each type has genes of its own, which leak into all cells, and whose size differs from donor to donor."""
    kind = np.repeat(range(len(sizes)), sizes)
    donor = rng.choice(n_donors, len(kind), p=rng.dirichlet(np.full(n_donors, 2)))
    means = np.tile(rng.lognormal(-1, 1, 400), (len(sizes), n_donors, 1))
    for number in range(len(sizes)):
        own = slice(N_OWN * number, N_OWN * (number + 1))
        means[number, :, own] = (12 * means[number, :, own] + 3) * rng.uniform(1, 8, (n_donors, N_OWN))
    depth = rng.lognormal(0, 0.4, (len(kind), 1))
    return from_counts(rng.poisson(depth * rng.gamma(3, means[kind, donor] / 3)), cell_type=kind, donor=donor)


def markers(adata, **options):
    table = scloco.get.markers(run(adata, method="mp", n_patches=200, **options)).query("marker")
    return table.groupby("group", observed=False)["gene"].agg(lambda genes: {int(gene) for gene in genes})


@settings(max_examples=20)
@given(
    st.integers(0, 10_000),
    st.integers(15, 80),
    st.sampled_from([1, 2, 3, 5, 12]),
    st.sampled_from(["crossed", "nested", 0, 0.01, 0.03]),
)
def test_a_plain_gene_is_a_marker_in_every_design(seed, n_rare, n_donors, design):
    rng = np.random.default_rng(seed)
    adata = study(rng, [n_rare, 100, 150, 200], n_donors)
    kinds = adata.obs["cell_type"].to_numpy()
    options = {"batch_key": "donor"}
    if design == "nested" and adata.obs["donor"].nunique() > 1:
        adata.obs["tissue"] = adata.obs["donor"] == adata.obs["donor"].min()
        options["conserved_in"] = "tissue"
    elif not isinstance(design, str):
        adata.obs["donor"] = np.where(rng.random(len(kinds)) < design, rng.integers(4, size=len(kinds)), kinds)
    for kind, found in markers(adata, **options).items():
        assert found >= set(range(N_OWN * int(kind), N_OWN * (int(kind) + 1)))


@pytest.mark.parametrize("batch_key", [None, "donor"])
def test_one_more_cell_never_costs_a_tenth_of_the_markers(batch_key):
    rng = np.random.default_rng(0)
    means = np.tile(rng.lognormal(-1, 1, 1000), (360, 1))
    means[:60, :150] *= np.geomspace(2, 30, 150)
    adata = from_counts(rng.poisson(means), cell_type=np.arange(360) < 60, donor=np.arange(360) % 3)
    n_markers = [
        len(markers(adata[60 - size :].copy(), batch_key=batch_key)["True"]) for size in (8, 9, 10, 29, 30, 31)
    ]
    assert n_markers[0] > 30
    assert (np.divide(n_markers[1:], n_markers[:-1]) > 0.9).all()


@pytest.mark.parametrize("n_reference", [40, 400])
def test_deep_cells_have_no_markers_against_shallow_ones_of_their_kind(n_reference):
    rng = np.random.default_rng(0)
    is_deep = np.arange(25 + n_reference) < 25
    counts = rng.poisson(np.outer(np.where(is_deep, 1, 1 / 20), rng.lognormal(0, 1.5, 3000)))
    assert significant(run(from_counts(counts, cell_type=is_deep), test="external")) == set()


@pytest.mark.parametrize("seed", range(3))
def test_a_large_gene_of_a_panel_is_not_given_away_by_the_others_shares(seed):
    """It is noise, but lowers every other gene's share where it is high. The other clusters are real."""
    rng = np.random.default_rng(seed)
    kind = np.arange(1200) % 3
    means = np.full((1200, 30), 40.0)
    means[:, :9] *= 1 + 2 * (kind[:, None] == np.arange(9) // 3)
    means[:, 29] = np.where(rng.random(1200) < 0.15, 1500, 1)
    adata = from_counts(rng.poisson(means), cell_type=np.where(means[:, 29] > 1, "loud", kind))
    table = scloco.get.markers(run(adata, method="mp"), "loud").set_index("gene")
    assert table["why_not"]["29"] == "not backed by other genes"


def test_a_cluster_without_markers_gets_its_real_reason_and_an_empty_row_in_the_tree(log):
    """The type "bare" only lacks the others' genes, so that every gene has a slightly larger share of it."""
    kind = np.repeat(["a", "b", "bare"], 150)
    means = np.full((450, 200), 8.0)
    means[:, :40] = np.where(np.repeat([kind == "a", kind == "b"], 20, axis=0).T, 15, 0.1)
    means[kind != "a", 40:45] = 60  # which set "bare" above its sibling
    means[kind == "b", 40:45] = 400
    means[kind == "b", 45:150] = 1
    adata = from_counts(np.random.default_rng(0).poisson(means), cell_type=kind)
    scloco.tl.cluster_tree(adata, "cell_type")
    assert "No markers for 'bare': its best genes differ too little" in log.text
    assert scloco.get.tree_markers(adata, "bare", kind="sibling")["marker"].any()
    drawn = [label.get_text() for label in scloco.pl.tree(adata, show=False)[1].get_xticklabels()]
    assert not set(drawn) & set(scloco.get.tree_markers(adata, "bare", kind="sibling")["gene"][:1])


def test_a_gene_of_one_condition_says_so():
    rng = np.random.default_rng(0)
    is_a = np.arange(800) < 400
    is_treated = np.arange(800) % 2 == 0
    means = np.full((800, 200), 0.3)
    means[is_a, :20] = 4
    means[is_a & is_treated, 20:40] = 4
    adata = from_counts(rng.poisson(means), cell_type=is_a, treated=is_treated)
    stored = run(adata, conserved_in="treated", method="mp").uns["cluster_loco"]
    assert set(scloco.get.markers(adata, "True").query("marker")["gene"]) == set(map(str, range(20)))
    why_not = dict(zip(stored["names"]["True"], stored["why_not"]["True"], strict=True))
    assert {why_not[str(gene)] for gene in range(20, 40)} == {WhyNot.NOT_CONSERVED}
