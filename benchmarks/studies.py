"""A second study: names from another study's table of markers, and the markers that hold in all."""

from itertools import permutations

import pandas as pd
import scanpy as sc
from blood import SET_ASIDE, STUDIES, lineage_of, study
from common import run, show, sized
from simulations import leiden
from tree import by_scloco, by_ulm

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


PARTS = [names]

if __name__ == "__main__":
    run(__doc__, PARTS)
