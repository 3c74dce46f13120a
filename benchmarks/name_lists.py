"""Lists of markers that a user would bring, and the names that are right for each type. All are model-labelled."""

import pandas as pd

_BLOOD = {
    "T": "CD3D CD3E CD3G",
    "CD8 T": "CD3D CD8A CD8B",
    "NK": "GNLY KLRD1 KLRF1 PRF1",
    "B": "MS4A1 CD79A",
    "CD14 monocyte": "CD14 S100A8 S100A9",
    "CD16 monocyte": "FCGR3A MS4A7",
    "dendritic": "FCER1A CD1C CLEC10A",
    "platelet": "PPBP PF4",
    "progenitor": "CD34 PRSS57 SPINK2",
}
_PANCREAS = {
    "alpha": "GCG TTR",
    "beta": "INS IAPP",
    "delta": "SST",
    "gamma": "PPY",
    "acinar": "PRSS1 CPA1 CELA3A",
    "ductal": "KRT19 CFTR SOX9",
    "stellate": "PDGFRB COL1A2 RGS5",
    "endothelial": "PECAM1 VWF PLVAP",
    "macrophage": "CD68 C1QA TYROBP",
}
_CORTEX = {
    "astrocyte": "Aqp4 Gja1 Slc1a3",
    "oligodendrocyte": "Plp1 Mog Mbp",
    "OPC": "Pdgfra Neu4",
    "macrophage": "C1qa C1qb Tyrobp",
    "endothelial": "Flt1 Cldn5",
    "Pvalb": "Pvalb Gad1",
    "Sst": "Sst Gad1",
    "Vip": "Vip Gad1",
    "Lamp5": "Lamp5 Gad1 Sv2c",
    "L6 CT": "Foxp2 Syt6",
    "near-projecting": "Tshz2 Nxph1",
}
SHORT = dict.fromkeys(["pbmc3k", "kang_8donors", "zheng_sorted", "pbmc_cite_bremsc"], _BLOOD)
SHORT |= {"baron_human": _PANCREAS, "mop_500genes": _CORTEX}

_T_CELLS = "T cells|T memory cells|T helper cells|T cells naive"
#: A pattern of types, then the short lists that are right for them, and PanglaoDB's. The first match holds.
_RIGHT = [
    ("CD8", "T|CD8 T", "T cells|T cytotoxic cells"),
    ("CD4|T activated", "T", _T_CELLS),
    ("NK", "NK", "NK cells"),
    (r"\bB\b", "B", "B cells"),
    ("CD14", "CD14 monocyte", "Monocytes"),
    ("CD16|FCGR3A", "CD16 monocyte", "Monocytes"),
    ("Dendritic|DC", "dendritic", "Dendritic cells"),
    ("Megakaryocytes", "platelet", None),
    ("CD34", "progenitor", None),
    ("stellate", "stellate", None),
    ("Astro", "astrocyte", None),
    ("Oligo", "oligodendrocyte", None),
    ("Endo|endothelial", "endothelial", None),
    ("[Mm]acrophage", "macrophage", None),
    (" NP", "near-projecting", None),
    *((f"^{name}", name, None) for name in [*_PANCREAS, *_CORTEX]),
]
#: PanglaoDB's types that a user would bring to each tissue.
_OF_BLOOD = (
    r"\bT\b|NK|^B cells|Plasma cells|Monocytes|^Dendritic|Plasmacytoid|Megakar|Platelets|Hematopoietic|Erythroid"
)
_OF_PANCREAS = r"Alpha|Beta|Delta|Gamma \(|Epsilon|Acinar|Ductal|Pancreatic stellate|^Endothelial cells$|^Macrophages"
TISSUES = dict.fromkeys(["pbmc3k", "kang_8donors", "zheng_sorted", "pbmc_cite_bremsc"], _OF_BLOOD)
TISSUES["baron_human"] = _OF_PANCREAS + "|^Mast|^T cells$|Peri-islet"


def short_lists(name):
    return {kind: genes.split() for kind, genes in SHORT[name].items()}


def panglaodb_lists(folder, name):
    lists = pd.read_csv(folder / "markers/panglaodb_human.csv").groupby("cell_type")["gene"].agg(list)
    return lists[lists.index.str.contains(TISSUES[name])].to_dict()


def right_names(folder, name, kind):
    """Return the short lists that are right for a type, and PanglaoDB's. Either is empty if none is."""
    short, long = next((row[1:] for row in _RIGHT if pd.Series(kind).str.contains(row[0]).all()), (None, None))
    mapped = pd.read_csv(folder / "markers/label_map.csv").set_index(["dataset", "cell_type"])["panglaodb_types"]
    long = mapped.get((name, kind), long)
    return [set(names.split("|")) if names else set() for names in (short, long)]
