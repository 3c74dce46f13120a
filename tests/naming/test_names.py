"""Names from each cluster's own expression, and the evidence for them."""

import re

import numpy as np
import pytest
import scanpy as sc
from helpers import blood, from_counts
from matplotlib.patches import Rectangle

import scloco
from scloco.naming.levels import chance_of_detection
from scloco.naming.proposals import Rule

KNOWN = {"T": ["t_0", "t_1", "absent"], "NK": ["nk_0", "nk_1"], "myeloid": ["myel_0", "myel_1"], "DC": "dc_3"}


def grown(adata):
    scloco.tl.cluster_tree(adata, "cell_type")
    return adata


def names(adata, known, **options):
    return scloco.get.overview(adata, known_markers=known, **options)["known_as"].dropna().to_dict()


def of_means(means, sizes):
    """Clusters "0", "1", ... with some mean counts of the first genes, beside 100 that all have."""
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    means = np.hstack([np.array(means)[kinds], np.ones((len(kinds), 100))])
    return grown(from_counts(np.random.default_rng(0).poisson(means), cell_type=kinds.astype(str)))


def test_each_cluster_is_named_by_what_is_on_in_it_and_a_subtype_beats_its_general_list(tree):
    known = KNOWN | {"myeloid": ["myel_0", "myel_1", "myel_2", "myel_3"]}
    table = scloco.get.overview(tree, known_markers=known)
    assert names(tree, known) == {"t1": "T", "t2": "T", "nk": "NK", "mono": "myeloid", "dc": "DC"}
    assert set(table["known_genes"]["t1"].split(", ")) == {"t_0", "t_1"}
    assert table["runner_up"]["dc"] == "myeloid"
    assert table["unnamed_because"].dropna().to_dict() == {"b": "no list fits"}


def test_a_branch_is_named_only_by_what_its_clusters_share(tree):
    table = scloco.get.tree(tree, known_markers=KNOWN).dropna(subset="known_as")
    branches = {frozenset(row.clusters): row.known_as for row in table.itertuples() if len(row.clusters) > 1}
    assert branches == {frozenset(["t1", "t2"]): "T", frozenset(["mono", "dc"]): "myeloid"}


def test_the_same_genes_under_two_names_are_a_tie_in_either_order(tree):
    for first, second in ("AZ", "ZA"):
        row = scloco.get.overview(tree, known_markers={first: ["b_0", "b_1"], second: ["b_1", "b_0"]}).loc["b"]
        assert row[["known_as", "known_genes"]].isna().all()
        assert row["unnamed_because"] == "A and Z fit alike"


def test_one_leftover_gene_names_nothing_and_the_absent_ones_are_reported(tree, log):
    known = {"neutrophil": ["mono_0", "u", "v", "w", "x", "y"], "B": ["b_0"]}
    assert names(tree, known) == {"b": "B"}
    assert "lacks most genes of 'neutrophil'" in log.text
    scores = scloco.get.name_scores(tree, known).set_index(["group", "name"])
    assert scores.loc[("mono", "neutrophil"), ["score", "missing"]].tolist() == [0, "u, v, w, x, y"]


def test_the_scores_follow_the_formulas(tree):
    table = scloco.get.name_scores(tree, KNOWN)
    by_cluster = tree.to_df()[["nk_0", "nk_1"]].groupby(tree.obs["cell_type"], observed=True)
    amounts = np.expm1(by_cluster.mean()) ** 0.5
    highest = (np.expm1(by_cluster.sum().div(by_cluster.size() + 2, axis=0)) ** 0.5).max()
    shares = by_cluster.agg(lambda values: (values > 0).mean())
    levels = ((amounts - amounts.min()) / (highest - amounts.min())).clip(upper=4 * shares).clip(0, 1)
    weights = 1.25 - levels.mean()
    fits = levels @ weights / weights.sum()

    found = table.query("name == 'NK'").set_index("group")
    np.testing.assert_allclose(found["fit"], fits[found.index], atol=0.01)
    np.testing.assert_allclose(found["score"], fits.where(fits >= 0.35, 0)[found.index], atol=1e-4)
    share = (tree.to_df()["nk_0"][tree.obs["cell_type"] == "nk"] > 0).mean()
    assert f"nk_0 {share:.0%}" in found["genes"]["nk"].split(", ")
    assert table.groupby("group", observed=True)["score"].is_monotonic_decreasing.all()
    assert table.query("chosen").set_index("group")["name"].to_dict() == names(tree, KNOWN)


def test_in_data_of_one_type_its_list_names_every_cluster():
    adata = of_means([[5, 5, 0.02, 6, 0], [5, 5, 0.02, 0, 6]], [100, 100])
    assert names(adata, {"T": ["0", "1"], "B": ["2"]}) == {"0": "T", "1": "T"}


def test_a_few_cells_do_not_set_a_genes_range():
    adata = of_means([[4, 4, 0], [0, 0, 4], [90, 90, 0]], [100, 100, 3])
    assert names(adata, {"T": ["0", "1"]}) == {"0": "T", "2": "T"}


def test_what_leaks_into_every_droplet_names_nothing():
    adata = of_means([[300, 0], [6, 0], [1, 5]], [100, 100, 100])
    assert names(adata, {"beta": ["0"]}) == {"0": "beta"}


@pytest.mark.parametrize("target_sum", [None, 1e4, 1e6])
def test_the_list_of_an_absent_type_names_nothing_however_the_values_were_normalised(target_sum):
    kinds = np.repeat([0, 1], 300)
    means = np.hstack([np.array([[5, 0.06, 0.06], [0, 0, 0]])[kinds], np.ones((600, 100))])
    adata = sc.AnnData(np.random.default_rng(0).poisson(means).astype(np.float32))
    adata.obs["cell_type"] = kinds.astype(str)
    sc.pp.normalize_total(adata, target_sum=target_sum)
    sc.pp.log1p(adata)
    assert names(grown(adata), {"absent": ["1", "2"]}) == {}


def test_scaled_values_name_the_same_clusters_and_no_gene_that_all_have():
    adata = blood()
    adata.X = sc.pp.scale(adata.X.toarray())
    with pytest.warns(UserWarning, match="scaled"):
        grown(adata)
    known = {"T": ["t_0", "t_1"], "B": ["b_0", "b_1"], "none": ["other_0", "other_1"]}
    assert names(adata, known) == {"t1": "T", "t2": "T", "b": "B"}


def test_a_long_list_does_not_beat_a_better_short_one(tree):
    long = [*(f"{family}_{n}" for family in ("b", "lymph") for n in range(8)), *(f"mono_{n}" for n in range(8))]
    assert names(tree, {"long": long, "short": ["b_0", "b_1", "b_2"]})["b"] == "short"


def test_a_ranked_table_needs_no_cutting(tree):
    sc.tl.rank_genes_groups(tree, "cell_type", groups=["nk", "b", "mono"], method="wilcoxon", pts=True)
    table = sc.get.rank_genes_groups_df(tree, None).sample(frac=1, random_state=0)
    assert {"nk": "nk", "b": "b", "mono": "mono"}.items() <= names(tree, table).items()
    assert set(scloco.get.name_scores(tree, table)["genes"].str.count("%")) == {10}


def test_a_negative_marker_that_is_on_counts_against_a_name_and_the_evidence_shows_it(tree):
    assert names(tree, {"T": ["tnk_0", "tnk_1"]}) == {"t1": "T", "t2": "T", "nk": "T"}
    signed = {"T": ["tnk_0", "tnk_1", "nk_0-"], "only negative": ["b_0-"]}
    assert names(tree, signed) == {"t1": "T", "t2": "T"}
    assert scloco.get.overview(tree, known_markers=signed)["known_genes"]["t1"].endswith("nk_0-")
    assert re.fullmatch(
        r"nk_0 9\d%|nk_0 100%",
        scloco.get.name_scores(tree, signed).query("group == 'nk' and name == 'T'")["negative_genes"].item(),
    )
    _, genes = scloco.pl.name_scores(tree, signed, show=False)
    assert "not nk_0" in [label.get_text() for label in genes.get_xticklabels()]


@pytest.mark.parametrize(("share_on", "mean", "is_named"), [(0.2, 8, False), (1, 0.3, True)])
def test_a_gene_in_a_fifth_of_the_cells_names_a_cluster_only_if_the_others_may_have_missed_it(share_on, mean, is_named):
    rng = np.random.default_rng(0)
    kinds = np.repeat([0, 1], 400)
    own = mean * ((kinds == 0) & (rng.random(800) < share_on))
    means = np.column_stack([own, own, 5 * kinds, np.full((800, 300), 0.3)])
    adata = grown(from_counts(rng.poisson(means), cell_type=kinds.astype(str)))
    assert (names(adata, {"rare": ["0", "1"]}) == {"0": "rare"}) == is_named


def test_the_chance_of_detection_is_poissons():
    means = np.array([0.2, 1, 3, 8])
    detected = 1 - np.exp(-means)
    np.testing.assert_allclose(chance_of_detection(means / detected), detected, rtol=1e-6)


@pytest.mark.parametrize(
    ("fits", "expected"),
    [
        ([[1, 0], [0.2, 0]], [0, 0]),  # the faint twin takes the name
        ([[1, 0], [0, 1]], [-1, -1]),  # a conflict
        ([[0, 0], [0, 0]], [-1, -1]),
    ],
)
def test_twins_get_one_name_or_none(fits, expected):
    rule = Rule(np.array([*fits, [0, 1]], float), np.zeros(2, bool), twins=np.array([0, 0, 1]))
    assert [proposal.name for proposal in rule.proposals] == [*expected, 1]


def test_twins_that_a_covariate_split_share_a_name_or_show_their_conflict():
    rng = np.random.default_rng(0)
    kinds = np.repeat([0, 1, 2, 3], 150)
    is_treated = kinds % 2 == 1
    on = [kinds < 2] * 20 + [kinds >= 2] * 20 + [is_treated] * 6 + [kinds == 0, kinds == 1]
    means = np.column_stack([*(0.05 + 5 * each for each in on), np.ones((600, 100))])
    adata = from_counts(rng.poisson(means), cell_type=kinds.astype(str), condition=is_treated)
    scloco.tl.cluster_tree(adata, "cell_type", covariates="condition")
    table = scloco.get.overview(adata, known_markers={"A": ["46"]})
    assert (table["known_as"]["1"], table["known_genes"]["1"]) == ("A", "as its twin 0")
    table = scloco.get.overview(adata, known_markers={"A": ["46"], "B": ["47"]})
    assert table["unnamed_because"]["0"] == "it fits A, but its twin 1 fits B"
    assert table["known_as"].isna().all()


def test_a_long_list_with_many_silent_genes_beats_a_short_one_that_also_fits(tree):
    long = [*(f"{family}_{n}" for family in ("b", "lymph") for n in range(8)), *(f"mono_{n}" for n in range(8))]
    assert names(tree, {"long": long, "short": ["lymph_0", "myel_0"]})["b"] == "long"


def test_ids_and_symbols_are_both_found_and_one_symbol_counts_once(tree):
    tree.var["symbol"] = tree.var_names.str.upper().str.replace("B_1", "B_0")
    scores = scloco.get.name_scores(tree, {"B": ["B_0", "b_1", "b_2", "B_2"]}, gene_symbols="symbol")
    assert sorted(gene.split()[0] for gene in scores.query("chosen")["genes"].item().split(", ")) == ["B_0", "B_2"]


def test_the_plot_shows_names_runners_up_and_missing_genes(tree):
    fits, genes = scloco.pl.name_scores(tree, KNOWN, show=False)
    rows = [label.get_text() for label in fits.get_yticklabels()]
    columns = [label.get_text() for label in fits.get_xticklabels()]
    assert {"b: no list fits", "dc: DC", "t1: T"} <= set(rows)
    frames = [patch for patch in fits.patches if isinstance(patch, Rectangle) and patch.get_linestyle() == "solid"]
    framed = {rows[round(frame.get_center()[1])]: columns[round(frame.get_center()[0])] for frame in frames}
    assert framed == {f"{cluster}: {name}": name for cluster, name in names(tree, KNOWN).items()}
    drawn = [label.get_text() for label in genes.get_xticklabels()]
    assert {drawn[x] for x in genes.lines[-1].get_xdata()} == {"absent"}


def test_a_relatives_list_that_is_half_on_is_no_general_name():
    """Dendritic cells have some of the monocytes' genes, and their own are faint."""
    means = [[9, 9, 9, 0, 0, 0], [9, 1.2, 1.2, 0.13, 0.13, 0.13], [0, 0, 0, 0, 0, 0]]
    adata = of_means(means, [400] * 3)
    genes = list(adata.var_names)
    known = {"mono": genes[:3], "DC": genes[3:6]}
    assert list(scloco.get.name_scores(adata, known).query("group == '1'")["name"]) == ["mono", "DC"]
    assert scloco.get.overview(adata, known_markers=known)["unnamed_because"]["1"] == "DC and mono fit alike"


def test_a_mixed_cluster_where_only_the_subtypes_list_just_fits_does_not_unname_the_subtype():
    adata = of_means([[9, 9, 0], [11, 11, 9], [0.7, 0.7, 3], [0, 0, 0]], [400] * 4)
    known = {"T": ["0", "1"], "CD8 T": ["0", "2"]}
    fits = scloco.get.name_scores(adata, known).query("group == '2'").set_index("name")["fit"]
    assert fits["T"] < 0.35 < fits["CD8 T"]
    assert names(adata, known)["1"] == "CD8 T"


def test_a_list_that_does_not_fit_is_no_runner_up(tree):
    known = {"B": ["b_0", "b_1"], "mixed": ["b_2", "nk_0", "nk_1", "nk_2"]}
    assert 0.2 < scloco.get.name_scores(tree, known).query("group == 'b' and name == 'mixed'")["fit"].item() < 0.35
    assert scloco.get.overview(tree, known_markers=known)["runner_up"].isna()["b"]
