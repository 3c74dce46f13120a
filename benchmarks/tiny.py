"""Run every benchmark once on tiny simulated data, so that none rots. The figures mean nothing, and are not shown."""

import contextlib
import importlib
import io
import os
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse

HERE = Path(__file__).parent
#: These peers cannot be installed beside the others.
NEED_THEIR_OWN_ENVIRONMENT = ["peer_ns_forest", "peer_scgenefit", "peer_spapros"]
N_CELLS = 48
#: A few genes of each kind of cell. The simulated files use the real ones' labels, since the benchmarks name them.
GENES = {
    "T": "CD3D CD3E CD3G IL7R IL32 S100A4",
    "CD8": "CD3D CD8A CD8B GZMK",
    "NK": "GNLY KLRD1 KLRF1 PRF1",
    "B": "MS4A1 CD79A CD79B",
    "mono": "CD14 S100A8 S100A9 LYZ",
    "alpha": "GCG TTR",
    "beta": "INS IAPP",
    "delta": "SST HHEX",
    "gamma": "PPY",
    "ductal": "KRT19 CFTR",
    "mast": "TPSAB1",
    "Sst": "Sst Gad1",
    "Pvalb": "Pvalb Gad1",
    "excitatory": "Cux2",
    "glia": "Plp1 Mog",
}
PROGRAMMES = {
    "HALLMARK_INTERFERON_ALPHA_RESPONSE": "ISG15 IFI6 MX1 IFIT1 IFIT3",
    "HALLMARK_E2F_TARGETS": "MCM2 MCM4 MCM5 PCNA TYMS",
    "HALLMARK_G2M_CHECKPOINT": "CDK1 TOP2A MKI67 UBE2C BIRC5",
}
_BLOOD = {"CD4 T cells": "T", "CD8 T cells": "CD8", "NK cells": "NK", "B cells": "B", "CD14+ Monocytes": "mono"}
_BRAIN = {"Int1": "Sst", "Int2": "Pvalb", "CA1Pyr1": "excitatory", "Oligo1": "glia"}
TYPES = {
    "pbmc3k": _BLOOD,
    "kang_8donors": {"CD4 Naive T": "T", "NK": "NK", "B": "B", "CD14 Mono": "mono", "CD16 Mono": "mono"},
    "zheng_sorted": {"CD4+/CD25 T Reg": "T", "CD4+/CD45RA+/CD25- Naive T": "T", "CD19+ B": "B", "CD56+ NK": "NK"},
    "pbmc_cite_bremsc": {"CD4+ T cells": "T", "CD8+ T cells": "CD8", "B cells": "B", "NK cells": "NK"},
    "baron_human": {kind: kind for kind in ("alpha", "beta", "delta", "gamma", "ductal", "mast")},
    "mop_500genes": {"Sst Myh8_2": "Sst", "Pvalb Reln": "Pvalb", "L2/3 IT": "excitatory", "Oligo Opalin_1": "glia"},
    "pancreas_endocrinogenesis": {"Ductal": "ductal", "Alpha": "alpha", "Beta": "beta"},
    **dict.fromkeys(["zeisel", "osmfish"], _BRAIN),
    **dict.fromkeys(["airway_pig", "cellbench_5cl", "cellbench_rnamix", "hek293t"], _BLOOD),
    **dict.fromkeys(["oligodendroglioma", "paul15_240genes", "hashing_cell_lines"], _BLOOD),
    **dict.fromkeys(["mca_gut", "tm_kidney_preqc", "moncada_pdac"], _BLOOD),
}


def simulate(types, rng):
    named = " ".join([*GENES.values(), *PROGRAMMES.values(), "RPL3 MT-CO1"]).split()
    genes = pd.Index([*dict.fromkeys(named), *(f"G{number}" for number in range(100))])
    obs = pd.DataFrame({"cell_type": np.repeat(list(types), N_CELLS)}).rename(str)
    obs["cell_type_coarse"] = obs["cell_type"].map(types)
    obs["donor"] = np.resize(list("aabbccdd"), len(obs))
    obs["batch"] = np.resize(["CTRL", "STIM"] if "CD14 Mono" in types else ["p", "q", "r"], len(obs))
    obs["tissue"] = obs["donor"] < "c"
    obs["phase"] = rng.choice(["G1", "S", "G2M"], len(obs))

    means = np.tile(np.where(genes.str.fullmatch(r"G\d+"), rng.lognormal(0, 1, len(genes)), 0.1), (len(obs), 1))
    for number, (label, kind) in enumerate(types.items()):
        own = [*GENES[kind].split(), *(f"G{5 * number + k}" for k in range(5))]
        means[np.ix_(obs["cell_type"] == label, genes.isin(own))] += 8
    means[np.ix_(obs["batch"] == "STIM", genes.isin(next(iter(PROGRAMMES.values())).split()))] += 8
    return sc.AnnData(sparse.csr_matrix(rng.poisson(means), dtype="f"), obs, pd.DataFrame(index=genes))


def write_folder(folder):
    """Write the files that README.md lists."""
    rng = np.random.default_rng(0)
    for name, types in TYPES.items():
        simulate(types, rng).write_h5ad(folder / f"{name}.h5ad")
    for part in ("markers", "gene_sets", "paper", "lists"):
        (folder / part).mkdir()

    known = {"T cells": "T", "NK cells": "NK", "B cells": "B", "Monocytes": "mono"}
    genes = pd.Series({name: [*GENES[kind].split(), "G90", "G91"] for name, kind in known.items()}).explode()
    for species in ("human", "mouse"):
        genes.rename_axis("cell_type").rename("gene").to_csv(folder / f"markers/panglaodb_{species}.csv")
    label_map = {"dataset": "pbmc3k", "cell_type": ["B cells", "NK cells"], "panglaodb_types": ["B cells", "NK cells"]}
    pd.DataFrame(label_map).to_csv(folder / "markers/label_map.csv", index=False)

    sctype = {"tissueType": "Immune system", "cellName": list(known), "geneSymbolmore2": "GCG"}
    sctype["geneSymbolmore1"] = [GENES[kind].replace(" ", ",") for kind in known.values()]
    pd.DataFrame(sctype).to_excel(folder / "lists/ScTypeDB_short.xlsx", index=False)

    lines = ["\t".join([name, "", *members.split()]) for name, members in PROGRAMMES.items()]
    (folder / "gene_sets/hallmark.gmt").write_text("\n".join(lines))
    (folder / "gene_sets/cell_cycle.gmt").write_text("\n".join(lines[1:]))

    blood = sc.datasets.pbmc68k_reduced()
    blood.obs["bulk_labels"].cat.codes.rename("cluster").to_csv(folder / "paper/pbmc68k_reference_labels.csv")
    scores = pd.DataFrame(rng.random((blood.n_vars, 10)), blood.var_names)
    scores.to_csv(folder / "paper/pbmc68k_mp_by_cluster.csv")


def run_all(folder, scripts):
    """Return the number of parts that ran, and of those that failed."""
    passed = []
    for script in scripts:
        for part in getattr(importlib.import_module(script), "PARTS", []):
            if part.__name__ in NEED_THEIR_OWN_ENVIRONMENT:
                continue
            started = time.perf_counter()
            try:
                with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
                    sc.settings.verbosity = 0
                    part(folder)
                passed.append(True)
            except Exception:
                traceback.print_exc(limit=-3)
                passed.append(False)
            outcome = "ran" if passed[-1] else "FAILED"
            print(f"{script}.py {part.__name__}: {outcome} in {time.perf_counter() - started:.0f} s", flush=True)
    return len(passed), passed.count(False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SCLOCO_TINY_FOLDER"] = scratch
        write_folder(Path(scratch))
        scripts = sys.argv[1:] or sorted(path.stem for path in HERE.glob("*.py") if path.stem != "tiny")
        n_parts, n_failed = run_all(Path(scratch), scripts)
    print(f"{n_parts - n_failed} of {n_parts} benchmarks ran")
    sys.exit(n_failed > 0)
