"""What must hold on any study. Each part runs every study or null, and names the worst type."""

from itertools import product

import numpy as np
import pandas as pd
import scanpy as sc
from common import counts, load, run, show, sized, some
from designs import SET_ASIDE, STUDIES, clustered, designs, study
from lineages import lineage, main_types
from name_lists import panglaodb
from simulations import cell_type_counts, from_counts, leiden, negative_binomial, shuffled, with_junk

import scloco

N_DRAWS = sized(20, 1)


def mean_and_share(amounts, cells):
    """Return each gene's mean in some cells, and the share of them that have it."""
    return cells @ amounts / cells.sum(), cells.astype(float) @ (amounts > 0) / cells.sum()


def plain_genes(adata, groupby, batch_key):
    """Return the genes that nobody would doubt, for each type of 15 cells or more.

    They are highest in the type, in three quarters of its cells, and at eight times the rest's un-logged mean. In each
    batch with five cells a side, they are in half of its cells and have that ratio too.
    """
    adata = adata[adata.obs[groupby].notna()]
    labels = adata.obs[groupby].astype(str).to_numpy()
    amounts = adata.X.expm1()
    types = np.unique(labels)
    highest = types[np.argmax([mean_and_share(adata.X, labels == kind)[0] for kind in types], axis=0)]
    batches = (
        [] if batch_key is None else [(adata.obs[batch_key] == b).to_numpy() for b in adata.obs[batch_key].unique()]
    )

    def stands_out(inside, outside, least_share):
        mean, share = mean_and_share(amounts, inside)
        return (share >= least_share) & (mean >= 8 * mean_and_share(amounts, outside)[0])

    plain = {}
    for kind in types:
        inside = labels == kind
        if inside.sum() < 15:
            continue
        is_plain = (highest == kind) & stands_out(inside, ~inside, 0.75)
        for batch in batches:
            if min((inside & batch).sum(), (~inside & batch).sum()) >= 5:
                is_plain &= stands_out(inside & batch, ~inside & batch, 0.5)
        plain[kind] = set(adata.var_names[is_plain])
    return plain


def markers_by_type(adata):
    table = scloco.get.markers(adata).query("marker")
    return table.groupby("group", observed=False)["gene"].agg(set).to_dict()


def plain_and_found(design, groupby):
    """Merge noise and twins, unless they have their authors' names, and find their markers."""
    adata = design.adata
    options = {"batch_key": design.batch_key, "covariates": design.condition}
    if groupby == "type":
        scloco.tl.cluster_tree(adata, "leiden", **options)
        adata.obs["type"] = scloco.get.merged_labels(adata, key="cluster_tree", merge_explained=True)
    if adata.obs[groupby].nunique() < 2:
        return {}, {}
    scloco.tl.cluster_loco(adata, groupby, conserved_in=design.conserved_in, **options)
    # Strays excuse no gene that is plain without them.
    is_sorted_by_it = design.batch_key == "sample" and groupby == "cell_type"
    return plain_genes(adata, groupby, None if is_sorted_by_it else design.batch_key), markers_by_type(adata)


def losses(plain, markers):
    """Count the plain genes that are no markers, and name the type that loses most."""
    lost = {kind: sorted(genes - markers[kind]) for kind, genes in plain.items()}
    worst = max(lost, key=lambda kind: len(lost[kind]), default=None)
    return {
        "plain": sum(map(len, plain.values())),
        "lost": sum(map(len, lost.values())),
        "left without markers": ", ".join(kind for kind, genes in plain.items() if genes and not markers[kind]),
        "worst type": f"{worst}: {' '.join(lost[worst][:5])}" if lost.get(worst) else "",
    }


def plain_markers(folder):
    """A plain gene is a marker, under the authors' labels and under Leiden's merged clusters."""
    rows = []
    for name in some(STUDIES):
        for design in designs(name, study(folder, name)):
            for labels, groupby in {"authors'": "cell_type", "merged": "type"}.items():
                row = {"study": name, "design": design.name, "labels": labels}
                rows.append(row | losses(*plain_and_found(design, groupby)))
    table = pd.DataFrame(rows)
    show(table.query("lost > 0"), index=False)
    print(f"{sum(200 * table['lost'] <= table['plain'])} of {len(table)} runs lose at most 1 in 200", end="\n\n")
    show(table.groupby([table["study"].isin(SET_ASIDE).rename("set aside"), "design"])[["plain", "lost"]].sum())


def tested(adata, groupby, **options):
    """Markers do not depend on the patches, so a small budget will do."""
    scloco.tl.cluster_loco(adata, groupby, method="mp", n_patches=100, **options)
    return markers_by_type(adata)


GROWN = [
    ("pbmc3k", "B cells", None),
    ("mca_gut", "Paneth cell", "donor"),
    ("tm_kidney_preqc", "endothelial cell", "donor"),
    ("airway_pig", "Immune cell", "donor"),
    ("moncada_pdac", "Cancer_clone_A", None),
]


def one_more_cell(folder):
    """Grow a type from 10 cells to 60, a cell at a time, and find the largest fall in its mean number of markers."""
    rows = []
    sizes = some(range(10, 61), 2)
    for name, kind, batch_key in some(GROWN):
        whole = load(folder, name)
        own = np.flatnonzero(whole.obs["cell_type"] == kind)
        n_markers = []
        for seed, size in product(some(range(3)), sizes):
            dropped = np.random.default_rng(seed).permutation(own)[size:]
            adata = whole[np.setdiff1d(np.arange(whole.n_obs), dropped)].copy()
            n_markers.append(len(tested(adata, "cell_type", groups=kind, batch_key=batch_key)[kind]))
        means = pd.Series(np.reshape(n_markers, (-1, len(sizes))).mean(axis=0), sizes)
        change = means.pct_change().fillna(0)
        row = {"study": name, "type": kind, "batch_key": batch_key, "first": means.iloc[0], "last": means.iloc[-1]}
        rows.append(row | {"largest fall": -change.min(), "at": change.idxmin()})
    show(rows, 2, index=False)


def n_significant(adata):
    return len(sc.get.rank_genes_groups_df(adata, None, key="cluster_loco", pval_cutoff=0.05))


def shuffled_panel(folder, rng):
    """Each of osmfish's 33 genes is shuffled on its own, and Leiden cuts the result finely."""
    X = shuffled(counts(folder, "osmfish").X.toarray(), rng)
    adata = from_counts(X[X.any(axis=1)])
    leiden(adata, 2, scale=rng.random() < 0.5, n_components=20)
    return adata, "leiden", {}


def unequal_depth(folder, rng, n_reference, depth):
    """25 cells, and a reference of the same kind that is sequenced to another depth."""
    real = counts(folder, "hek293t").X[: 25 + n_reference].toarray().astype(float)
    X = negative_binomial(real[:, real.any(axis=0)], rng)
    is_few = np.arange(len(X)) < 25
    kept = np.where(is_few, 1, depth) / max(depth, 1)
    adata = from_counts(rng.binomial(X, kept[:, None]), cell_type=np.where(is_few, "few", "reference"))
    return adata, "cell_type", {"test": "external"}


def random_handfuls(folder, rng):
    """Twelve clusters of 3 to 60 cells are drawn at random from one type."""
    adata = from_counts(cell_type_counts(folder))
    handfuls = np.repeat(np.arange(1, 13), np.geomspace(3, sized(60, 4), 12).astype(int))
    adata.obs["handful"] = rng.permutation(np.pad(handfuls, (0, adata.n_obs - len(handfuls)))).astype(str)
    return adata, "handful", {"test": "external"}


def nulls(folder):
    """Nothing differs, so every marker is false. Labels that did not come from the genes are tested as they are."""
    cases = {
        "shuffled osmfish, Leiden at 2": shuffled_panel,
        "25 cells, 500 with a twentieth of their depth": lambda *given: unequal_depth(*given, 500, 1 / 20),
        "25 cells, 50 with a twentieth": lambda *given: unequal_depth(*given, 50, 1 / 20),
        "25 cells, 500 with twenty times their depth": lambda *given: unequal_depth(*given, 500, 20),
        "handfuls of one type": random_handfuls,
    }
    rows = []
    for (null, make), seed in product(cases.items(), range(N_DRAWS)):
        adata, groupby, options = make(folder, np.random.default_rng(seed))
        markers = tested(adata, groupby, **options)
        worst = max(markers, key=lambda kind: len(markers[kind]))
        row = {"null": null, "markers": sum(map(len, markers.values())), "significant": n_significant(adata)}
        rows.append(row | {"in the worst cluster": len(markers[worst]), "its cells": sum(adata.obs[groupby] == worst)})
    by_null = pd.DataFrame(rows).sort_values("in the worst cluster").groupby("null")
    show(by_null[["markers", "significant"]].mean().join(by_null[["in the worst cluster", "its cells"]].last()), 2)


def lacks_genes(adata, cells, genes):
    """Whether fewer than two of a list's genes are in a tenth of some cells, and higher than in the other cells."""
    X = adata[:, adata.var_names.intersection(genes)].X
    mean, share = mean_and_share(X, cells)
    return np.sum((share >= 0.1) & (mean > mean_and_share(X, ~cells)[0])) < min(2, len(genes))


def joins(adata, groupby, key):
    """Return the lineages of each group that `merge_explained` makes of two or more."""
    lineages = pd.Series(main_types(adata, groupby), dtype=object).map(lineage)
    merged = scloco.get.merged_labels(adata, key=key, merge_explained=True)
    groups = merged.groupby(adata.obs[groupby].astype(str)).first()[lineages.index]
    return [" + ".join(sorted(set(own))) for _, own in lineages.groupby(groups, observed=True) if own.nunique() > 1]


def lineages_apart(folder):
    """No merge joins two of the authors' lineages, and no cluster gets a name from PanglaoDB whose genes it lacks."""
    rows = []
    for name in some(STUDIES):
        known = panglaodb(folder, name).groupby("cell_type")["gene"].agg(list)
        for design in designs(name, study(folder, name)):
            adata = design.adata
            options = {"batch_key": design.batch_key, "covariates": design.condition}
            scloco.tl.cluster_tree(adata, "leiden", **options)
            joined = joins(adata, "leiden", "cluster_tree")
            if adata.obs["cell_type"].nunique() > 1:
                scloco.tl.audit_clusters(adata, "cell_type", **options)
                joined += joins(adata, "cell_type", "cluster_audit")

            names = scloco.get.overview(adata, known_markers=known)["known_as"]
            twins = scloco.get.clusters(adata, key="cluster_tree")["split_from"].dropna()
            lacking = [
                f"{cluster}: {own}"
                for cluster, own in names.dropna().items()
                if lacks_genes(adata, (adata.obs["leiden"] == cluster).to_numpy(), known[own])
            ]
            row = {"study": name, "design": design.name, "twins": len(twins), "named": names.count()}
            row["twins named apart"] = sum(names.fillna("")[a] != names.fillna("")[b] for a, b in twins.items())
            rows.append(row | {"joined": "; ".join(joined), "names without genes": "; ".join(lacking)})
    table = pd.DataFrame(rows)
    show(table.query("twins > 0 or joined != '' or `names without genes` != ''"), index=False)
    print(f"{len(table)} runs, and {table['named'].sum()} names")


JUNK = ["failed_qc", "Negative", "dying", "empty"]
#: A share of their reads is no model of junk, and one of them has junk of its own.
WITHOUT_MOLECULES = ["tm_kidney_preqc", "oligodendroglioma"]


def flagged_as_junk(design, groupby):
    """Return the clusters that are 70% junk or have under a tenth of it, and whether each is flagged."""
    adata = design.adata
    scloco.tl.audit_clusters(adata, groupby, batch_key=design.batch_key, covariates=design.condition)
    table = scloco.get.clusters(adata)
    share = adata.obs["cell_type"].isin(JUNK).groupby(adata.obs[groupby].astype(str)).mean()[table.index]
    leans_on_junk = table[["closest", "split_from"]].isin(list(table.index[table["low_quality"]])).any(axis=1)
    table = table.assign(is_junk=share >= 0.7, beside_junk=leans_on_junk & ~table["low_quality"])
    return table.loc[(share >= 0.7) | (share < 0.1), ["group", "is_junk", "low_quality", "beside_junk"]]


def junk(folder):
    """Junk is called junk, and the authors' real types are not: as each study is, and with junk planted in it."""
    tables = []
    for name in some(STUDIES):
        versions = {"real": study(folder, name)}
        if name not in WITHOUT_MOLECULES:
            versions["planted"] = clustered(with_junk(sc.read_h5ad(folder / f"{name}.h5ad"), np.random.default_rng(0)))
        for version, adata in versions.items():
            for design, groupby in (
                (each, column) for each in designs(name, adata) for column in ("cell_type", "leiden")
            ):
                if design.adata.obs[groupby].nunique() > 1:
                    where = {"study": name, "version": version, "design": design.name, "labels": groupby}
                    tables.append(flagged_as_junk(design, groupby).assign(**where))
    table = pd.concat(tables)
    errors = table.query("is_junk != low_quality or beside_junk")
    by_cluster = errors.groupby(["study", "version", "labels", "group", "is_junk", "beside_junk"])
    show(by_cluster["design"].agg("; ".join).reset_index(), index=False)
    table["set aside"] = table["study"].isin(SET_ASIDE)
    flagged = table.groupby(["is_junk", "set aside", "version", "labels"])["low_quality"].agg(["sum", "size"])
    show(flagged.reset_index(), index=False)


PARTS = [plain_markers, one_more_cell, nulls, lineages_apart, junk]

if __name__ == "__main__":
    run(__doc__, PARTS)
