"""When scanpy's filter needs the fractions of expressing cells handed to it."""

import numpy as np
from anndata import AnnData
from scanpy import logging as logg
from scipy import sparse

from scloco.data.matrix import take
from scloco.tl._expression import Expression
from scloco.tl._grouping import Selection

_CELLS_COMPARED = 20


def needs_fractions(adata: AnnData, expression: Expression, selection: Selection) -> bool:
    """Whether to store scanpy's `pts`, without which `filter_rank_genes_groups` reads `.X` in place of a layer.

    Those tables do not follow `rename_categories`, so they are left out wherever `.X` has the same zeros.
    """
    if expression.layer is None or selection.references is not None:
        return False
    if adata.X is not None:
        rows = np.arange(min(adata.n_obs, _CELLS_COMPARED))
        detected_in_x = sparse.csr_array(take(adata.X, rows, expression.features)) != 0
        detected_in_layer = sparse.csr_array(take(expression.X, rows, expression.features)) != 0
        if (detected_in_x != detected_in_layer).nnz == 0:
            return False
    if any("/" in name or name == "_index" for name in selection.names):
        logg.warning(
            "sc.tl.filter_rank_genes_groups would read this result's fractions from .X, because a label with '/' "
            "cannot be saved in the tables that it looks for. Filter with scloco.get.markers, or rename those clusters."
        )
        return False
    return True
