"""Draw the first page's picture of what leaving a gene out measures, on real B and T cells."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from sklearn.linear_model import LogisticRegression

COLOURS = np.array(["#E69F00", "#0072B2"])
PATCHES = {"A patch with CD79A": ["CD79A", "CD52"], "A patch with another gene in its place": ["LDHB", "CD52"]}

blood = sc.datasets.pbmc68k_reduced().raw.to_adata()
b_cells, t_cells = (blood[blood.obs["louvain"] == label].to_df().head(60) for label in ("4", "0"))
is_b = np.repeat([1, 0], 60)
is_held_out = np.arange(120) % 2 == 0
rng = np.random.default_rng(0)

figure, (*patches, bars) = plt.subplots(1, 3, figsize=(10.5, 3.6), width_ratios=[3, 3, 2], layout="constrained")
recognised = []
for ax, (title, genes) in zip(patches, PATCHES.items(), strict=True):
    values = np.vstack([b_cells[genes], t_cells[genes]])
    model = LogisticRegression().fit(values[~is_held_out], is_b[~is_held_out])
    recognised.append(model.predict_proba(values[is_held_out & (is_b == 1)])[:, 1].mean())

    grid = np.meshgrid(*np.linspace(-0.3, values.max(axis=0) + 0.3, 200).T)
    taken_for_b = model.predict(np.column_stack([each.ravel() for each in grid])).reshape(grid[0].shape)
    ax.contourf(*grid, taken_for_b, [-1, 0.5, 2], colors=COLOURS, alpha=0.12)
    # Spread a little, so that cells without a gene do not hide each other.
    shown = values + rng.normal(0, 0.04, values.shape)
    for kind, name in enumerate(["held-out T cells", "held-out B cells"]):
        ax.scatter(*shown[is_held_out & (is_b == kind)].T, s=18, color=COLOURS[kind], label=name)
    ax.set(title=title, xlabel=genes[0], ylabel=genes[1])
figure.legend(*patches[0].get_legend_handles_labels(), loc="outside lower left", ncols=2, frameon=False)

bars.bar(["with", "without"], recognised, color=COLOURS[1], width=0.6)
bars.axhline(recognised[0], color="grey", linestyle=":")
bars.annotate("", (1, recognised[0]), (1, recognised[1]), arrowprops={"arrowstyle": "<->"})
bars.text(1.06, np.mean(recognised), "importance\nof CD79A", va="center")
bars.set(title="B cells recognised", ylabel="probability of their own label", ylim=(0, 1), xlim=(-0.5, 2))
bars.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).parent / "images/leaving_out.png", dpi=90)
