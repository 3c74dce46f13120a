"""Text that several functions share. A docstring's line `{name}` is replaced by it."""

import re
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_SHARED = {
    "adata": """
        adata
            The data. Its matrix may be dense, sparse, backed or a dask array.""",
    "matrix": """
        layer, use_raw
            The matrix, which should be log-normalised. With no layer it is `.raw` if there is one, as in scanpy. But
            if `.raw` holds counts and `.X` is logged, as in files from CELLxGENE, it is `.X`.
        mask_var
            The genes to use: a boolean array, or the name of such a column of `.var`.
        use, mask
            scanpy's newer spellings of `layer` and `mask_var`: ``A.X``, ``A.layers["log"]`` or ``"layers.log"``,
            and an array, ``A.var["chosen"]`` or ``"var.chosen"``.""",
    "n_jobs": """
        n_jobs
            Threads. By default `scanpy.settings.n_jobs` if you have changed it, and else one for each core. For a
            single thread, pass 1 here. The result does not depend on it.""",
    "audit": """
        use_rep
            A key of `.obsm`, such as ``"X_pca_harmony"`` or ``"X_scVI"``, in which to look for gaps between
            clusters. Pass the embedding that the clusters were found in if it removes batch effects.
        covariates
            Columns of `.obs`, numeric or categorical, that might account for a split: a condition, a run, the
            phase of the cell cycle. `batch_key` always counts as one.""",
    "rng_copy": """
        rng
            A seed or a generator.
        copy
            Whether to return a copy instead of writing to `adata`.""",
    "result": """
        adata
            With a result of :mod:`scloco.tl`.""",
    "audit_key": """
        key
            A result's `key_added`, for its own audit. By default the column's audit by `audit_clusters`, else its
            tree's, else its ranking's, with a warning if another was made with other options.
        groupby
            The audited column. By default the last one that a tool was given alone.""",
    "groups": """
        groups
            One cluster or several; by default all.""",
    "key": """
        key
            The result's `key_added`.""",
    "n_genes": """
        n_genes
            The genes of each cluster.""",
    "ncols": """
        ncols
            The most panels in a row.""",
    "ax": """
        ax
            Where to draw, if there is one panel.""",
    "figure": """
        figsize
            In inches. By default it follows from the labels; text shrinks to fit a smaller one.
        show
            Whether to show the figure; by default scanpy's `settings.autoshow`.
        save
            Where to save the figure: a path with a folder, such as ``"./markers.pdf"``. As in scanpy, True or an ending
            such as ``"_pbmc.png"`` names a file in `settings.figdir`. By default scanpy's `settings.autosave` decides.
        return_fig
            Whether to return the figure, and not show it.""",
    "axes": """
        Returns
        -------
        The axes, or a list of them if there is a panel for each cluster, unless the figure is shown.""",
    "example_data": """
        >>> import scanpy as sc, scloco
        >>> adata = sc.datasets.pbmc68k_reduced()""",
    "example_result": """
        >>> import scanpy as sc, scloco
        >>> adata = sc.datasets.pbmc68k_reduced()
        >>> scloco.tl.cluster_loco(adata, "bulk_labels")""",
    "example_tree": """
        >>> import scanpy as sc, scloco
        >>> adata = sc.datasets.pbmc68k_reduced()
        >>> scloco.tl.cluster_tree(adata, "louvain")""",
    "example_gene_sets": """
        >>> import scanpy as sc, scloco
        >>> adata = sc.datasets.pbmc68k_reduced()
        >>> sets = {"cell cycle": "STMN1 HMGB2 PCNA TUBB H2AFZ", "cytotoxic": "GNLY NKG7 GZMA GZMB GZMH PRF1"}
        >>> scloco.tl.gene_set_loco(adata, "louvain", sets)""",
    "example_studies": """
        >>> import scanpy as sc, scloco
        >>> adata = sc.datasets.pbmc68k_reduced()
        >>> adata = adata[adata.obs["bulk_labels"].isin(["CD19+ B", "CD14+ Monocyte", "Dendritic"])]
        >>> studies = {"first": adata[::2].copy(), "second": adata[1::2].copy()}
        >>> for study in studies.values():
        ...     scloco.tl.cluster_loco(study, "bulk_labels")""",
    "studies": """
        studies
            Each study's AnnData by its name, with a result of :func:`scloco.tl.cluster_loco`. Equal labels mean one
            type, and all must have been ranked with the same `reference`.""",
    "symbols_of_studies": """
        gene_symbols
            The column of `.var` whose symbols or orthologues match the studies' genes: one name for all, or a name
            for each study that needs one.""",
    "known_markers": """
        known_markers
            Your own lists of genes by the names of cell types, or another study's table of markers: a dictionary, a
            table or the path of a file, in a shape of :doc:`/lists`.""",
    "gene_symbols": """
        gene_symbols
            A column of `.var` whose symbols are shown in place of the gene names.""",
}


def shared_docs(function: F) -> F:
    """Fill in a function's docstring."""

    def text(line: re.Match[str]) -> str:
        return textwrap.indent(textwrap.dedent(_SHARED[line[2]]).strip(), line[1])

    function.__doc__ = re.sub(r"^( *)\{(\w+)\}$", text, function.__doc__ or "", flags=re.MULTILINE)
    return function
