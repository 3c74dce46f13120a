"""Write counts.h5ad: a small, simulated study of blood, with the troubles of a real one.

Six donors each give a control and an interferon-treated sample. The genes that have names follow model-written lists of
textbook markers, and every number is made up. `.obs["truth"]` says what each cell really is.
"""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

N_CELLS = {"CD4 T": 1100, "CD8 T": 350, "NK": 250, "B": 350, "Monocyte": 700, "cDC": 32, "pDC": 26}
N_DAMAGED = 150
N_DOUBLETS = 70
N_UNNAMED_GENES = 1800

#: The genes that are on in some types, the highest first.
PROGRAMMES = {
    ("CD4 T", "CD8 T"): "CD3D IL32 CD3E TRAC CD2 CD3G LCK",
    ("CD4 T",): "IL7R LTB MAL CD40LG TRAT1",
    ("CD8 T",): "CD8A GZMK CD8B DUSP2 LAG3 LYAR",
    ("CD8 T", "NK"): "NKG7 CCL5 CST7 GZMA CTSW",
    ("NK",): "GNLY GZMB PRF1 KLRD1 KLRF1 FGFBP2 SPON2",
    ("B",): "CD79A MS4A1 CD79B TCL1A BANK1 VPREB3 FCER2",
    ("B", "Monocyte", "cDC", "pDC"): "CD74 HLA-DRA HLA-DPB1 HLA-DRB1",
    ("Monocyte", "cDC", "pDC"): "CST3 TYROBP FCER1G GRN",
    ("Monocyte",): "LYZ S100A9 S100A8 FCN1 CD14 VCAN LST1 CFD AIF1 CTSS MS4A6A S100A12 CSTA CYBB MNDA",
    ("cDC", "pDC"): "FLT3 SERPINF1 PLD4 PPP1R14B CCDC88A",
    ("cDC",): "FCER1A CLEC10A CD1C ENHO CD1E NDRG2",
    ("pDC",): "LILRA4 IL3RA CLEC4C TCF4 IRF7 JCHAIN",
}
#: How far the other genes differ in some types, as the standard deviation of their log means.
SPREADS = {(kind,): 0.15 for kind in N_CELLS} | {("CD4 T", "CD8 T", "NK"): 0.3, ("Monocyte",): 0.4}
SPREADS |= {("cDC", "pDC"): 0.4, ("cDC",): 0.25, ("pDC",): 0.25}
NAIVE = "CCR7 SELL LEF1 TCF7 NOSIP FHIT"
MEMORY = "S100A4 KLRB1 ANXA1 LGALS1 AQP3 ITGB1"
INTERFERON = "ISG15 IFI6 MX1 IFIT1 IFIT3 ISG20"
INTERFERON_IN_MONOCYTES = "CCL8 CXCL10 APOBEC3A CXCL11 IFITM3 RSAD2 IDO1 IL1RN"
MITOCHONDRIAL = "MT-CO1 MT-CO2 MT-CO3 MT-ND1 MT-ND4 MT-CYB"


def mean_counts(cells, rng):
    """Return each cell's expected counts."""
    truth = cells["truth"].to_numpy()
    is_treated = (cells["condition"] == "interferon").to_numpy()
    is_responding = is_treated & (truth == "Monocyte")
    means = {}
    for types, genes in PROGRAMMES.items():
        for place, gene in enumerate(genes.split()):
            means[gene] = np.where(np.isin(truth, types), 9 / (1 + place / 2), 0.03)
    means |= {gene: np.where(is_treated, 0.7, 0.1) * (1 + 3 * is_responding) for gene in INTERFERON.split()}
    for place, gene in enumerate(INTERFERON_IN_MONOCYTES.split()):
        means[gene] = np.where(is_responding, 16 / (1 + place), 0.01)
    means |= {gene: np.full(len(cells), 6.0) for gene in MITOCHONDRIAL.split()}

    # CD4 T cells pass from naive to memory cells with no gap.
    is_cd4 = truth == "CD4 T"
    progress = rng.random(len(cells))
    for genes, level in [(NAIVE, 1 - progress), (MEMORY, progress)]:
        means |= dict.fromkeys(genes.split(), 0.03 + 5 * level**2 * is_cd4)

    unnamed = np.tile(rng.lognormal(-1.3, 1, N_UNNAMED_GENES), (len(cells), 1))
    for group, spread in SPREADS.items():
        unnamed[np.isin(truth, group)] *= rng.lognormal(0, spread, N_UNNAMED_GENES)
    for donor in cells["donor"].unique():
        unnamed[cells["donor"] == donor] *= rng.lognormal(0, 0.05, N_UNNAMED_GENES)
    return pd.DataFrame(means).join(pd.DataFrame(unnamed).add_prefix("gene"))


def simulated_study():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame({"truth": np.repeat(list(N_CELLS), list(N_CELLS.values()))})
    cells["donor"] = rng.choice([f"donor {number}" for number in range(1, 7)], len(cells))
    cells["condition"] = np.resize(["control", "interferon"], len(cells))
    means = mean_counts(cells, rng)

    # A damaged cell has lost most of its RNA, but not its mitochondria.
    damaged = cells.sample(N_DAMAGED, random_state=rng)
    of_damaged = 0.06 * (means.loc[damaged.index] + means.mean())
    of_damaged[MITOCHONDRIAL.split()] = 10
    b_cells, t_cells = (cells[cells["truth"] == kind].head(N_DOUBLETS) for kind in ("B", "CD4 T"))
    of_doublets = means.loc[b_cells.index] + means.loc[t_cells.index].to_numpy()

    obs = pd.concat([cells, damaged.assign(truth="damaged"), b_cells.assign(truth="doublet")], ignore_index=True)
    expected = np.vstack([means, of_damaged, of_doublets]) * rng.lognormal(0, 0.2, (len(obs), 1))
    counts = rng.poisson(expected * rng.gamma(3, 1 / 3, expected.shape))
    genes = pd.DataFrame(index=means.columns)
    return anndata.AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs.rename("cell{}".format), genes)


if __name__ == "__main__":
    simulated_study().write_h5ad("counts.h5ad")
