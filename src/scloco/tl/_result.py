"""Handing the findings of a tool that ranks genes over to the store."""

from typing import Any

import numpy as np

from scloco import _store
from scloco._typing import Array
from scloco.data.summary import Summary
from scloco.markers import Findings, Ranker
from scloco.tl._grouping import Selection
from scloco.tl._methods import storable
from scloco.tl._notices import warn_if_no_markers
from scloco.tl._request import Job


def rank_genes(
    job: Job, selection: Selection, summary: Summary, findings: Findings, params: dict[str, Any]
) -> tuple[_store.Result, list[Array]]:
    """Rank each reported cluster's genes. Also returns each one's leading markers."""
    expression = job.request.expression
    contrasts = selection.contrasts()
    ranker = Ranker(findings.spread, findings.overall.varying, summary, job.scale)
    tables = _store.RankedTables(selection.names, expression.scored_genes, by_batch=job.request.batches is not None)

    def rank(position: int) -> Array:
        # An error with no value for a single cell, such as ARI, only gives overall importances.
        ranking = ranker.rank(contrasts[position], findings.by_contrast[position], findings.overall.importance)
        tables.put(position, ranking)
        return ranking.leading_markers()

    job.executor.stage("ranking genes", until=99)
    ranked = job.executor.map(rank, range(len(contrasts)))
    leading = list(job.executor.tracked(ranked, len(contrasts)))
    warn_if_no_markers(findings, selection)

    best = findings.best_contrasts()
    overall = _store.OverallTable(
        importance=findings.overall.importance,
        se=findings.overall.se,
        rank=findings.overall_ranks(),
        last_round=findings.last_rounds(),
        group=best.position,
        group_importance=best.importance,
        group_direction=best.direction,
    )
    result = _store.Result(
        labelling=selection.grouping,
        groups=selection.reported,
        against=None if selection.references is None else selection.against(),
        ranked=tables,
        importances=findings.importances(),
        overall=overall,
        params=storable(findings.joined_settings()) | params | expression.params | selection.params,
        stability=np.array([scores.stability for scores in findings.by_contrast]),
        courses=[scores.course for scores in findings.by_contrast],
    )
    return result, leading
