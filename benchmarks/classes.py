"""Classes of each data set's types, as a textbook would draw them. The patterns are model-labelled."""

#: Each pattern matches the names of one class's types.
_PATTERNS = {
    "zeisel": {"neurons": "Int|Pyr", "pyramidal neurons": "Pyr"},
    "mop_500genes": {
        "excitatory": "L[2-6]",
        "inhibitory": "Sst|Pvalb|Vip|Lamp5",
        "neurons": "L[2-6]|Sst|Pvalb|Vip|Lamp5",
        "from the medial eminence": "Sst|Pvalb",
        "from the caudal eminence": "Vip|Lamp5",
        "intratelencephalic": " IT",
        "near-projecting": " NP",
        "oligodendrocyte lineage": "Oligo|OPC",
    },
    "osmfish": {
        "inhibitory": "Inhibitory",
        "pyramidal": "[Pp]yramidal",
        "neurons": "Inhibitory|[Pp]yramidal|Hippocampus",
        "astrocytes": "Astrocyte",
        "oligodendrocytes": "Oligodendrocyte (?:COP|NF|MF|Mature)",
        "endothelial": "Endothelial",
        "vascular": "Endothelial|Pericytes|Vascular",
        "immune": "Microglia|Macrophages",
    },
    "baron_human": {
        "endocrine": "alpha|beta|delta|gamma|epsilon",
        "exocrine": "acinar|ductal",
        "stellate": "stellate",
        "immune": "macrophage|mast|t_cell",
    },
    "pbmc3k": {
        "T": " T cells",
        "T and NK": " T cells|NK",
        "lymphoid": " T cells|NK|B cells",
        "monocytes": "Monocytes",
        "myeloid": "Monocytes|Dendritic",
    },
    "kang_8donors": {"T and NK": r"\bT\b|NK", "lymphoid": r"\bT\b|NK|^B", "myeloid": "Mono|DC"},
    "zheng_sorted": {"T and NK": r"\bT\b|Memory|Cytotoxic|NK"},
    "pbmc_cite_bremsc": {"T": "CD[48]", "T and NK": "CD[48]|NK", "monocytes": "[Mm]ono"},
}


def known_classes(adata, name):
    """Return the set of types in each class of two or more: those above, and the file's own coarse labels."""
    types = adata.obs["cell_type"].astype(str)
    classes = {label: frozenset(types[types.str.contains(pattern)]) for label, pattern in _PATTERNS[name].items()}
    if "cell_type_coarse" in adata.obs:
        for label, members in types.groupby(adata.obs["cell_type_coarse"], observed=True):
            classes[label] = frozenset(members)
    return {label: members for label, members in classes.items() if 1 < len(members) < types.nunique()}
