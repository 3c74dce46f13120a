"""How each contrast's best genes show in each part of the cells, such as each condition."""

from collections.abc import Sequence

import numpy as np

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.data.matrix import cross_counts
from scloco.data.summary import summarise_parts
from scloco.data.survey import Survey
from scloco.markers.contrasts import Contrast
from scloco.markers.effects import fraction_expressing, log_fold_change


def break_down(
    survey: Survey,
    parts: Array,
    judged: Array,
    contrasts: Sequence[Contrast],
    genes: Sequence[Array],
    executor: Executor,
) -> dict[str, Array]:
    """Measure each contrast's `genes` on all cells. `parts` numbers each cell's, and `judged` is parts x contrasts.

    Returns columns, with a row for each contrast, each of its genes, and each part that has any cells; and the
    `composition` of each contrast's targets.
    """
    source = survey.source
    scale = survey.scale
    needed = np.unique(np.concatenate(genes))
    pieces: list[list[dict[str, Array]]] = [[] for _ in contrasts]
    for part, summary in summarise_parts(source.X, survey.labels, parts, source.features[needed], executor):
        for position, (contrast, own_genes) in enumerate(zip(contrasts, genes, strict=True)):
            own = summary.of_features(np.searchsorted(needed, own_genes))
            inside = own.side(contrast.targets)
            outside = own.side(contrast.reference)
            pieces[position].append(
                {
                    "group": np.full(len(own_genes), position, np.int16),
                    "gene": own_genes.astype(np.int32),
                    "condition": np.full(len(own_genes), part, np.int32),
                    "n_cells": np.full(len(own_genes), inside.n_cells),
                    "logfoldchange": log_fold_change(inside, outside, scale),
                    "pct_group": fraction_expressing(inside, scale),
                    "pct_reference": fraction_expressing(outside, scale),
                }
            )

    columns = {}
    for name in pieces[0][0]:
        # Genes x parts, so that a gene's rows are together.
        tables = [np.column_stack([piece[name] for piece in own_pieces]) for own_pieces in pieces]
        columns[name] = np.concatenate(tables).ravel()
    columns["judged"] = judged[columns["condition"], columns["group"]]
    composition = cross_counts(survey.labels, parts, (len(survey.summary.sizes), len(judged)))
    columns["composition"] = np.array([composition[contrast.targets].sum(axis=0) for contrast in contrasts])
    return columns
