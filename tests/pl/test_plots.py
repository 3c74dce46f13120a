"""What the plots show, and that it can be read."""

from functools import partial
from types import SimpleNamespace

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
import scanpy as sc
from helpers import KEY, planted, run, top
from matplotlib.colors import to_hex
from matplotlib.text import Text

import scloco
from scloco.pl import _canvas, _colours

PLOTS = scloco.pl.__all__


def texts(artist):
    return [text.get_text() for text in artist.findobj(Text)]


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def some_lists(adata):
    return {f"$list$ {k}": list(adata.var_names[4 * k : 4 * k + 4]) for k in range(3)}


def plot_named(name, adata):
    if name == "shared_markers":
        return lambda data, *groups, **options: scloco.pl.shared_markers({"$a$": data, "b": data}, *groups, **options)
    required = {"known_markers": some_lists(adata)} if name == "name_scores" else {}
    return partial(getattr(scloco.pl, name), **required)


def with_other_results(adata, groupby):
    adata.obs["coarse"] = (adata.obs[groupby].cat.codes // 2).astype(str)
    scloco.tl.audit_clusters(adata, ["coarse", groupby], batch_key="donor")
    scloco.tl.select_panel(adata, groupby, n_genes=10)
    scloco.tl.cluster_tree(adata, groupby, batch_key="donor")
    scloco.tl.gene_set_loco(adata, groupby, gene_sets=some_lists(adata), batch_key="donor")
    return adata


@pytest.fixture(scope="module")
def complete():
    adata = planted()
    adata.obs["donor"] = np.arange(adata.n_obs) % 3
    with_other_results(run(adata, batch_key="donor"), "cell_type")
    sc.tl.rank_genes_groups(adata, "cell_type")
    return adata


@pytest.fixture(scope="module", params=[3, 40])
def crowded(request):
    adata = planted([25] * request.param, 300, n_markers=4)
    names = [f"CD4+/CD45RA+/CD25- naïve $\\T$ subset {k}" for k in range(request.param)]
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(names)
    adata.var_names = [f"ENSG{k:011}$_^$" for k in range(300)]
    sc.tl.rank_genes_groups(adata, "cell_type", method="wilcoxon")
    adata.obs["donor"] = np.resize(["$donor$ 1", "a/b", "the third donor"], adata.n_obs)
    return with_other_results(run(adata, n_patches=4000, batch_key="donor"), "cell_type")


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("name", PLOTS)
def test_labels_stay_text_and_neither_overlap_nor_clip(crowded, name, monkeypatch):
    before, boxes, draw = dict(mpl.rcParams), {}, Text.draw
    # Panels are slow to lay out. These two use the same grid as ranking, which draws all clusters.
    few_clusters = {"groups": list(crowded.obs["cell_type"].cat.categories[-9:])}
    options = few_clusters if name in ("compare", "rank_scatter") else {}
    plot_named(name, crowded)(crowded, show=False, **options)
    assert dict(mpl.rcParams) == before

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = Text.get_window_extent(text, renderer).padded(-0.5)

    monkeypatch.setattr(Text, "draw", record)
    (figure := plt.gcf()).canvas.draw()
    assert any("$\\T$" in text.get_text() for text in boxes)
    assert [t for t, box in boxes.items() if figure.bbox.count_contains(box.corners()) < 4] == []
    low, high = np.array([box.get_points() for box in boxes.values()]).swapaxes(0, 1)
    reaches = (low[:, None] <= high).all(axis=2)
    labels = list(boxes)
    assert [(labels[a], labels[b]) for a, b in np.argwhere(np.triu(reaches & reaches.T, 1))] == []


def test_compare_lists_links_and_highlights(pbmc):
    table = scloco.get.compare(pbmc, "CD56+ NK")
    (ax,) = scloco.pl.compare(pbmc, "CD56+ NK", known_markers={"NK": ["GNLY"]}, show=False)
    placed = sorted((*text.get_position(), text.get_text()) for text in ax.texts)
    ours, theirs = (list(pbmc.uns[key]["names"]["CD56+ NK"][:10]) for key in (KEY, "rank_genes_groups"))
    assert [text for *_, text in placed] == [
        {"GNLY": "GNLY (NK)"}.get(text, text) for text in ["Cluster LOCO", *ours, "Wilcoxon", *theirs]
    ]
    links = {tuple(line.get_ydata()[1:]) for line in ax.lines[1:]}
    assert links == set(table[table["shared"]].filter(regex="^rank_").itertuples(index=False, name=None))
    assert {text.get_text() for text in ax.texts if text.get_bbox_patch()} == {"GNLY (NK)"}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_compare_takes_any_number_of_results(pbmc):
    sc.tl.rank_genes_groups(pbmc, "bulk_labels", method="logreg", key_added="logreg")
    scloco.tl.baseline_importance(pbmc, "bulk_labels", method="lrp")
    axes = scloco.pl.compare(pbmc, other=["rank_genes_groups", "logreg", "lrp"], ncols=5, show=False)
    assert {"Cluster LOCO", "Wilcoxon", "logreg", "LRP", pbmc.uns["logreg"]["names"][0][0]} <= set(texts(axes[0]))
    assert axes[0].get_gridspec().get_geometry() == (2, 5)


def test_ranking_draws_importances_errors_and_directions_in_the_clusters_colour(pbmc):
    table, ax = scloco.get.markers(pbmc, "CD56+ NK", n_genes=15, direction="both"), plt.gca()
    assert scloco.pl.ranking(pbmc, "CD56+ NK", n_genes=15, direction="both", ax=ax, show=False) == [ax]
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], table["importance"])
    lengths = [np.ptp(line[:, 0]) for line in ax.collections[0].get_segments()]
    np.testing.assert_allclose(lengths, 2 * table["se"], rtol=1e-4)
    assert rows(ax) == list(table["gene"] + table["direction"].map({"up": " ↑", "down": " ↓"}))
    colour = pbmc.uns["bulk_labels_colors"][pbmc.obs["bulk_labels"].cat.categories.get_loc("CD56+ NK")]
    assert to_hex(ax.patches[0].get_facecolor()) == to_hex(colour)
    with pytest.raises(ValueError, match="ax takes one panel"):
        scloco.pl.ranking(pbmc, ax=ax)


def test_importance_names_the_cluster_that_each_gene_serves(pbmc):
    table, ax = scloco.get.importances(pbmc, n_genes=25), scloco.pl.importance(pbmc, show=False)
    assert rows(ax) == list(table["gene"])
    assert [text.get_text().partition(" in ")[2] for text in ax.texts] == list(table["group"])
    assert ax.texts[list(table["gene"]).index("LYZ")].get_text() == "higher in Dendritic"
    assert len({bar.get_facecolor() for bar in ax.patches}) == table["group"].nunique()


def test_heatmap_shows_signed_importances(pbmc):
    ax = scloco.pl.heatmap(pbmc, scale=False, show=False)
    values, genes = ax.images[0].get_array(), pbmc.var_names.get_indexer(rows(ax))
    np.testing.assert_allclose(np.abs(values), pbmc.varm[KEY][genes].clip(0))
    assert values.min() < 0 < values[0, 0]


def test_heatmap_frames_each_clusters_genes_and_has_a_numeric_scale(clean):
    ax = scloco.pl.heatmap(clean, scale=False, show=False)
    for frame, genes in zip(ax.patches, top(clean, 3).values(), strict=True):
        first = round(frame.get_y() + 0.5)
        assert set(rows(ax)[first : first + frame.get_height()]) == genes
    assert [frame.get_center()[0] for frame in ax.patches] == [0, 1, 2]
    scale = [float(label.split(",")[0]) for label in rows(ax.images[0].colorbar.ax)]
    np.testing.assert_allclose(scale, np.abs(ax.images[0].colorbar.get_ticks()), rtol=0.05)


def test_rank_scatter_names_the_largest_disagreement(pbmc):
    table = scloco.get.compare(pbmc, "CD34+", n_genes=20).set_index("gene").filter(regex="^rank_").dropna()
    (ax,) = scloco.pl.rank_scatter(pbmc, "CD34+", show=False)
    points = {tuple(point) for point in np.round(10 ** ax.collections[0].get_offsets().data)}
    assert set(table.iloc[:, ::-1].itertuples(index=False, name=None)) <= points
    assert np.log(table.iloc[:, 0] / table.iloc[:, 1]).abs().idxmax() in texts(ax)


def distance_from_closest(audit):
    return audit[["border_separation", "gene_separation"]].max(axis=1)


def test_clusters_frames_the_merges(pbmc):
    audit, (confusion, gaps) = scloco.get.clusters(pbmc, full=True), scloco.pl.clusters(pbmc, show=False)
    order = [label.get_text() for label in confusion.get_xticklabels()]
    np.testing.assert_allclose(np.diag(confusion.images[0].get_array()), audit["accuracy"][order])
    assert sum(frame.get_width() for frame in confusion.patches) == audit["merge_into"].duplicated(keep=False).sum() > 0
    distance = distance_from_closest(audit)
    limit = gaps.get_xlim()[1]
    for bar in gaps.patches:
        row = round(bar.get_center()[1])
        assert bar.get_width() == pytest.approx(min(distance[order[row]], limit))
        assert to_hex(bar.get_facecolor()) == to_hex(_colours.VERDICTS[audit["verdict"][order[row]]])
        assert rows(gaps)[row].startswith(f"closest: {audit['closest'][order[row]]}")
    assert len(gaps.texts) == (distance > limit).sum()
    assert len({bar.get_facecolor() for bar in gaps.patches}) == audit["verdict"].nunique()


def test_clusters_writes_out_gaps_too_wide_for_the_axis():
    adata = run(planted(n_markers=35))
    separation = distance_from_closest(scloco.get.clusters(adata, full=True))
    _, gaps = scloco.pl.clusters(adata, show=False)
    assert [bar.get_width() for bar in gaps.patches] == [gaps.get_xlim()[1]] * 3
    assert [text.get_text() for text in gaps.texts] == [f"{gap:.0f} →" for gap in separation]


def test_convergence_draws_each_clusters_course(pbmc):
    ax = scloco.pl.convergence(pbmc, show=False)
    drawn = np.column_stack([line.get_ydata() for line in ax.lines[:-1]])
    np.testing.assert_array_equal(drawn, pbmc.uns[KEY]["convergence"]["course"])


def test_convergence_puts_below_the_line_the_clusters_that_the_call_warns_of():
    adata = planted((100, 60, 60), n_markers=25)
    adata.obs["cell_type"] = [*"ab" * 50, *adata.obs["cell_type"][100:]]
    with pytest.warns(UserWarning, match="did not settle") as caught:
        scloco.tl.cluster_loco(adata, "cell_type", n_patches=60)
    ax = scloco.pl.convergence(adata, show=False)
    curves = dict(zip(top(adata), ax.lines, strict=False))
    below = {name for name, curve in curves.items() if curve.get_ydata()[-1] < 0.9 and curve.get_linestyle() == "-"}
    assert below == {name for name in curves if repr(name) in str(caught[0].message)} != set()
    assert {"a (noise)", "b (noise)"} <= set(texts(ax))


@pytest.mark.parametrize("name", sorted(set(PLOTS) - {"clusters", "convergence", "resolutions", "gene_sets"}))
def test_gene_symbols(pbmc, name):
    pbmc.var["symbol"] = "s:" + pbmc.var_names
    if name == "panel":
        scloco.tl.select_panel(pbmc, "louvain", n_genes=3)
    if name in ("tree", "name_scores"):
        scloco.tl.cluster_tree(pbmc, "louvain")
    if name == "batches":
        pbmc.obs["donor"] = ["a", "b"] * 350
        run(pbmc, "louvain", batch_key="donor")
    plot_named(name, pbmc)(pbmc, gene_symbols="symbol", show=False)
    shown = {word for text in texts(plt.gcf()) for word in text.split()}
    assert shown & set(pbmc.var["symbol"])
    assert not shown & set(pbmc.var_names)


@pytest.mark.parametrize("name", PLOTS)
def test_showing_returning_and_saving(complete, name, monkeypatch, tmp_path):
    shown, plot = [], plot_named(name, complete)
    monkeypatch.setattr(plt, "show", lambda: shown.append(name))
    assert plot(complete) is None
    small = plot(complete, figsize=(3.4, 5), return_fig=True, save=tmp_path / "small.svg")
    assert tuple(small.get_size_inches()) == (3.4, 5)
    assert "<svg" in (tmp_path / "small.svg").read_text()
    assert shown == [name]
    before = sc.settings.autosave, sc.settings.figdir
    sc.settings.autosave, sc.settings.figdir = True, tmp_path / "figures"
    try:
        with mpl.rc_context({"font.size": 14}):
            figure = plot(complete, return_fig=True)
    finally:
        sc.settings.autosave, sc.settings.figdir = before
    assert [path.stem for path in (tmp_path / "figures").iterdir()] == [f"scloco_{name}"]
    assert 14 in {text.get_fontsize() for text in figure.findobj(Text) if text.get_text()}


@pytest.mark.parametrize(
    ("save", "written"),
    [
        (True, ["figures/scloco_heatmap.pdf"]),
        ("_pbmc.png", ["figures/scloco_heatmap_pbmc.png"]),
        ("pbmc.png", ["figures/scloco_heatmap_pbmc.png"]),
        (".png", ["figures/scloco_heatmap.png"]),
        ("_res0.5", ["figures/scloco_heatmap_res0.5.pdf"]),
        ("./mine.png", ["mine.png"]),
        ("new/mine", ["new/mine.pdf"]),
        (False, []),
    ],
)
def test_save_takes_a_path_or_scanpys_ending(clean, save, written, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    settings = {"figdir": "figures", "autosave": save is False, "plot_suffix": "", "file_format_figs": "pdf"}
    monkeypatch.setattr(_canvas.sc, "settings", SimpleNamespace(**settings))
    scloco.pl.heatmap(clean, save=save, show=False)
    assert [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.p??")] == written


def test_genes_that_are_not_significant_are_marked(pbmc):
    group = "CD4+/CD45RA+/CD25- Naive T"
    doubtful = scloco.get.markers(pbmc, group, n_genes=10).query("pval_adj >= 0.05")["gene"]
    n_others = sum(~scloco.get.markers(pbmc, group, n_genes=10)["marker"])
    assert texts(scloco.pl.ranking(pbmc, group, show=False)[0]).count("no marker") == n_others >= len(doubtful) > 0
    (ax,) = scloco.pl.compare(pbmc, group, show=False)
    assert {
        text.get_text() for text in ax.texts if text.get_style() == "italic" and text.get_position()[0] == 0
    } == set(doubtful)


def test_rank_scatter_has_a_legend(pbmc):
    assert "favoured by Wilcoxon" in texts(scloco.pl.rank_scatter(pbmc, "CD34+", return_fig=True).legends[0])


def test_colours_may_be_rs_names_and_never_repeat(adata):
    adata.uns["cell_type_colors"] = ["gold2", "grey", "grey"]
    colours = _colours.of_clusters(adata, "cell_type", [*adata.obs["cell_type"].cat.categories, *map(str, range(497))])
    assert (colours["type 0"], colours["type 1"]) == ("#eec900", to_hex("grey"))
    assert len(set(colours.values())) == 500


def test_resolutions_draws_each_cluster_to_scale_in_its_verdicts_colour(complete):
    ax, fine = (
        scloco.pl.resolutions(complete, show=False),
        scloco.get.clusters(complete, key="cluster_audit", groupby="cell_type"),
    )
    heights = np.array([bar.get_height() for bar in ax.patches[2:]])
    np.testing.assert_allclose(heights / heights.sum(), fine["n_cells"] / 210)
    assert [to_hex(bar.get_facecolor()) for bar in ax.patches[2:]] == [
        to_hex(_colours.VERDICTS[v]) for v in fine["verdict"]
    ]
    assert len(ax.collections[0].get_paths()) == 3
    assert ax.get_xticklabels()[1].get_text() == "cell_type\n3 clusters"


def test_panel_draws_the_accuracy_and_the_genes(complete):
    accuracy, genes = scloco.pl.panel(complete, show=False)
    expected = scloco.get.panel_accuracy(complete).groupby("n_genes")["f1"].mean()
    np.testing.assert_allclose(accuracy.lines[-1].get_ydata(), expected)
    assert [label.get_text() for label in genes.get_xticklabels()] == list(scloco.get.panel(complete)["gene"])


def test_too_many_clusters_are_refused_with_the_way_out_or_summed_up(complete, monkeypatch):
    monkeypatch.setattr(_canvas, "MAX_PANELS", 2)
    monkeypatch.setattr(_canvas, "MAX_ROWS", 2)
    monkeypatch.setattr("scloco.pl._convergence._N_NAMED", 1)
    for name in ("ranking", "compare", "rank_scatter", "heatmap", "clusters", "panel"):
        with pytest.raises(ValueError, match="groups="):
            getattr(scloco.pl, name)(complete)
        assert getattr(scloco.pl, name)(complete, groups=["type 0", "type 2"], show=False)
    assert len(scloco.pl.convergence(complete, show=False).texts) == 1


def test_compare_names_a_known_markers_type_briefly_and_only_where_it_is_news(pbmc):
    known = {"CD56+ NK": ["NKG7"], "cytotoxic": ["NKG7"], "other": ["NKG7"]}
    own, another = scloco.pl.compare(pbmc, ["CD56+ NK", "CD8+ Cytotoxic T"], known_markers=known, show=False)
    assert "NKG7" in texts(own)
    assert "NKG7 (CD56+ NK and 2 more)" in texts(another)
