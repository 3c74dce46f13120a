"""A second study: names from another study's table of markers, and the markers that hold in all."""

from itertools import permutations

import pandas as pd
import scanpy as sc
from blood import SET_ASIDE, STUDIES, lineage_of, study
from common import normalised, run, seconds, show, sized
from names import by_scloco, by_ulm
from simulations import leiden

import scloco

CUTS = (10, 50, 200)


def ranked_studies(folder):
    """Rank each study's own types, by scloco and by Wilcoxon, and cluster its cells anew."""
    studies = {}
    for name in [*STUDIES, *sized(SET_ASIDE, SET_ASIDE[:1])]:
        adata = studies[name] = study(folder, name)
        scloco.tl.cluster_loco(adata, "cell_type")
        sc.tl.rank_genes_groups(adata, "cell_type", method="wilcoxon", pts=True)
        leiden(adata, n_components=30)
        scloco.tl.cluster_tree(adata, "leiden")
    return studies


def mostly_one_lineage(adata):
    shares = pd.crosstab(adata.obs["leiden"], adata.obs["lineage"], normalize="index")
    return shares.idxmax(axis=1)[shares.max(axis=1) >= 0.7]


def names(folder):
    """Name each study's Leiden clusters from each other's whole table. ULM gets each type's best 50 markers."""
    studies = ranked_studies(folder)
    rows = []
    for old, new in permutations(studies, 2):
        target = studies[new]
        truth = mostly_one_lineage(target)
        tables = {
            "scloco": scloco.get.markers(studies[old]),
            "Wilcoxon": sc.get.rank_genes_groups_df(studies[old], None),
        }
        for source, table in tables.items():
            found = scloco.get.gene_lists(target, table).query("found")
            for method, proposed in {
                "scloco": by_scloco(target, table),
                "ULM": by_ulm(target, found.groupby("name").head(50).groupby("name")["gene"].agg(list).to_dict()),
            }.items():
                proposed = proposed[truth.index]
                lineages = lineage_of(proposed).where(proposed.notna())
                is_there = truth.isin(studies[old].obs["lineage"])
                row = pd.DataFrame({"right": lineages == truth, "wrong": lineages.notna() & (lineages != truth)})
                row = row.astype(float).where(is_there).assign(named_though_absent=lineages.notna()[~is_there])
                for cut in CUTS if method == "scloco" else []:
                    from_cut = by_scloco(target, table.groupby("group", observed=True).head(cut))[truth.index]
                    row[f"changed at {cut}"] = from_cut.fillna("") != proposed.fillna("")
                part = "set aside" if {old, new} & set(SET_ASIDE) else "tuned on"
                rows.append(row.assign(part=part, table=source, method=method))
    table = pd.concat(rows).groupby(["part", "table", "method"], sort=False)
    show(table.agg(lambda passed: f"{passed.dropna().sum():.0f} of {passed.count()}").reset_index(), index=False)


def shared(folder):
    """Leave each study out. Count the top genes from the others that are markers of their lineage in it."""
    studies = {name: study(folder, name) for name in [*STUDIES, *sized(SET_ASIDE, SET_ASIDE[:1])]}
    wilcoxon = []
    for name, adata in studies.items():
        scloco.tl.cluster_loco(adata, "lineage")
        sc.tl.rank_genes_groups(adata, "lineage", method="wilcoxon")
        table = sc.get.rank_genes_groups_df(adata, None).rename(columns={"names": "gene"})
        wilcoxon.append(table.assign(study=name, rank=table.groupby("group", observed=True).cumcount()))
    wilcoxon = pd.concat(wilcoxon).astype({"group": str})

    rows = []
    for left_out, adata in studies.items():
        others = {name: each for name, each in studies.items() if name != left_out}
        mean_ranks = wilcoxon.query("study != @left_out").groupby(["group", "gene"])["rank"].mean()
        tables = {"shared": scloco.get.shared_markers(others), "mean rank": mean_ranks.sort_values().reset_index()}
        tables |= {name: scloco.get.markers(each).query("marker") for name, each in others.items()}
        markers = scloco.get.markers(adata).query("marker").set_index(["group", "gene"]).index
        types = list(set(tables["shared"]["group"]) & set(adata.obs["lineage"]))
        held = {}
        for source, table in tables.items():
            top = table[table["group"].isin(types)].groupby("group", observed=True).head(10)
            measured = top[top["gene"].isin(adata.var_names)]
            held[source] = pd.MultiIndex.from_frame(measured[["group", "gene"]]).isin(markers)
        singles = pd.Series({name: held[name].mean() for name in others})
        row = {"left out": left_out, "genes": len(held["shared"]), "shared": held["shared"].mean()}
        row |= {"best study": singles.max(), "mean study": singles.mean(), "Wilcoxon's mean": held["mean rank"].mean()}
        rows.append(row)
    table = pd.DataFrame(rows).set_index("left out")
    show(pd.concat([table, table.mean().to_frame("mean").T]), 2)
    best = scloco.get.shared_markers(studies, n_genes=10)
    print(best.groupby("group", observed=True)["gene"].agg(" ".join).to_string())


def cost(_):
    """Twenty studies of 30,000 genes and 30 types, without their matrices, beside the ranking of one."""
    adata = normalised(
        scloco.datasets.planted_markers([40] * sized(30, 3), sized(30_000, 300), n_markers=sized(200, 5))
    )
    ranking = seconds(scloco.tl.cluster_loco, adata, "cell_type", method="mp", n_patches=500)
    del adata.X
    sharing = seconds(scloco.get.shared_markers, {f"study {n}": adata for n in range(20)})
    print(f"{sharing:.1f} s, and {ranking:.1f} s to rank one")


PARTS = [names, shared, cost]

if __name__ == "__main__":
    run(__doc__, PARTS)
