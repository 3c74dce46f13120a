"""Handing the findings of a tool that ranks genes over to the store."""

from typing import Any

import numpy as np

from scloco import _store
from scloco._typing import Array
from scloco.markers import Findings, Ranker
from scloco.tl._grouping import Selection
from scloco.tl._methods import storable
from scloco.tl._notices import name_those_without_markers
from scloco.tl._request import Job


def rank_genes(
    job: Job, selection: Selection, findings: Findings, params: dict[str, Any]
) -> tuple[_store.Result, list[Array]]:
    """Rank each reported cluster's genes. Also returns each one's leading markers."""
    expression = job.request.expression
    contrasts = selection.contrasts()
    ranker = Ranker(findings.spread, findings.overall.varying, job.summary, job.scale)
    tables = _store.RankedTables(selection.names, expression.scored_genes, by_batch=job.request.batches is not None)

    def rank(position: int) -> tuple[Array, str | None]:
        # An error with no value for a single cell, such as ARI, only gives overall importances.
        ranking = ranker.rank(contrasts[position], findings.by_contrast[position], findings.overall.importance)
        tables.put(position, ranking)
        return ranking.leading_markers(), ranking.why_no_markers()

    job.executor.stage("ranking genes", until=99)
    ranked = job.executor.map(rank, range(len(contrasts)))
    leading, reasons = zip(*job.executor.tracked(ranked, len(contrasts)), strict=True)
    is_unlisted = any(reason and not len(genes) for genes, reason in zip(leading, reasons, strict=True))
    name_those_without_markers(selection.names, reasons, is_unlisted=is_unlisted)

    result = _store.Result(
        labelling=selection.grouping,
        groups=selection.reported,
        against=None if selection.references is None else selection.against(),
        ranked=tables,
        importances=findings.importances(),
        overall=findings.by_gene(),
        params=storable(findings.joined_settings()) | params | expression.params | selection.params,
        stability=np.array([scores.stability for scores in findings.by_contrast]),
        courses=[scores.course for scores in findings.by_contrast],
    )
    return result, list(leading)
