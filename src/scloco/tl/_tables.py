"""From scores of the masked genes to what is stored: fold changes, directions and rank order."""

from typing import Any

import numpy as np
from scipy.stats import false_discovery_control

from scloco._messages import listing, warn
from scloco._store import RankedTables, Result
from scloco._typing import Array
from scloco.core.explanation import rank_features
from scloco.core.ordering import Ordering
from scloco.core.scoring.scores import OVERALL
from scloco.data.scale import Scale
from scloco.data.summary import Side, Summary
from scloco.tl._contrasts import Outcome
from scloco.tl._grouping import Selection
from scloco.tl._request import Job

# The means of fewer cells are too noisy to take a gene from a larger cluster.
_CLAIMING_CELLS = 10
_SPREAD_FLOOR = 0.15


def mean_differences(selection: Selection, summary: Summary) -> Array:
    """Return masked genes x reported clusters: the mean in the cluster, less that in its reference."""
    difference = np.empty((len(selection.reported), summary.sums.shape[1]), np.float32)
    for row, k, others in zip(difference, selection.reported, selection.against(), strict=True):
        row[:] = summary.side(np.array([k])).mean - summary.side(np.flatnonzero(others)).mean
    return difference.T


def tabulate(
    job: Job,
    selection: Selection,
    summary: Summary,
    outcome: Outcome,
    spread: Array,
    pvalues: Array | None,
    params: dict[str, Any],
) -> tuple[Result, list[Array]]:
    """Assemble what is stored, and warn of clusters that have no marker. Also returns each one's leading genes."""
    expression, rounds = job.request.expression, outcome.rounds
    genes, (value, se, patch_se) = expression.genes[expression.features], outcome.scores
    names, per_cluster = genes.to_numpy(object), not np.isnan(value[:, :OVERALL]).all()
    tables, claims = RankedTables(selection.names, len(genes)), _Claims(summary)

    # The floor keeps a gene that two or three cells have from scoring like a marker.
    unit = spread + _SPREAD_FLOOR * spread.mean() + 1e-30

    marked = selection.against()

    def rank(column: int) -> Array:
        k, reference = selection.reported[column], selection.reference(selection.reported[column])
        inside, others = summary.side(np.array([k])), summary.side(np.flatnonzero(marked[column]))
        effect, importance = outcome.difference[:, column] / unit * np.isfinite(outcome.rounds_left), value[:, column]
        highest, highest_in = claims.highest(k, reference)
        own, outside = inside.mean - claims.floor, others.mean - claims.floor
        ordering = Ordering.of(importance if per_cluster else value[:, OVERALL], effect, own, highest, outside)
        p = np.full(len(genes), np.nan) if pvalues is None else pvalues[:, column]
        columns = expression_measures(inside, others, job.scale) | {
            "gene": names,
            "importance": importance,
            "se": se[:, column],
            "patch_se": patch_se[:, column],
            "direction": np.sign(effect),
            "pval": p,
            "pval_adj": p if pvalues is None else false_discovery_control(p),
            "leading": ordering.leading,
            "highest_in": np.where(own >= highest, k, highest_in),
        }
        tables.put(column, {name: each[ordering.order] for name, each in columns.items()} | {"score": ordering.scores})
        return ordering.order[: (ordering.leading & (effect > 0)).sum()].copy()  # a view would keep the whole order

    columns = range(len(selection.reported))
    leading = list(job.executor.tracked(job.executor.map(rank, columns), len(columns)))
    helps = (value[:, :OVERALL] > 0) & (outcome.difference > 0)
    if per_cluster and len(bare := selection.reported[~helps.any(axis=0)]):
        warn(
            f"No markers for {listing(selection.grouping.named(bare))}: no gene that is higher there has a positive "
            "importance. scloco.get.markers(adata, direction='down') lists the genes that are lower."
        )
    by_gene = {
        "importance": value[:, OVERALL].astype(float),
        "se": se[:, OVERALL].astype(float),
        "rank": rank_features(rounds, outcome.last_score).astype(float),
        "round": rounds,
        **_best_groups(outcome),
    }
    params = params | expression.params | {"groupby": selection.grouping.column, "reference": selection.reference_name}
    against = None if selection.references is None else selection.against()
    if against is not None and selection.reference_name != "nearest":
        params["reference_groups"] = np.array(selection.grouping.named(np.flatnonzero(against[0])), dtype=object)
    result = Result(selection.grouping, selection.reported, against, tables, genes, value[:, :OVERALL], by_gene, params)
    return result, leading


class _Claims:
    """Which other cluster has the highest mean of each masked gene."""

    def __init__(self, summary: Summary) -> None:
        self._sizes = summary.sizes
        self._means = (summary.sums / np.maximum(summary.sizes, 1)[:, None]).astype(np.float32)
        #: Ratios of scaled values are taken from the lowest cluster's mean.
        self.floor = self._means.min(axis=0, initial=0)
        self._top: dict[int, tuple[Array, Array]] = {}

    def highest(self, cluster: int, reference: Array | None) -> tuple[Array, Array]:
        """Return the highest mean among a cluster's reference, and where it is."""
        if reference is not None:
            where = reference[self._means[reference].argmax(axis=0)]
        else:
            first, second = self._two_highest(min(self._sizes[cluster], _CLAIMING_CELLS, np.sort(self._sizes)[-2]))
            where = np.where(first == cluster, second, first)
        return self._means[where, np.arange(len(where))] - self.floor, where

    def _two_highest(self, least_cells: int) -> tuple[Array, Array]:
        if least_cells not in self._top:
            clusters = np.flatnonzero(self._sizes >= least_cells)
            means = np.ascontiguousarray(self._means[clusters].T)
            first = means.argmax(axis=1)
            means[np.arange(len(first)), first] = -np.inf
            self._top[least_cells] = clusters[first], clusters[means.argmax(axis=1)]
        return self._top[least_cells]


def _best_groups(outcome: Outcome) -> dict[str, Array]:
    """Find the cluster that each gene matters most to."""
    importance = outcome.scores[0, :, :OVERALL]
    moves = (outcome.difference != 0) & np.isfinite(outcome.rounds_left)[:, None]
    candidates = np.where(np.isfinite(importance) & moves, importance, -np.inf)
    best = np.arange(len(candidates)), candidates.argmax(axis=1)
    found = np.isfinite(candidates[best])
    return {
        "group": np.where(found, best[1], -1),
        "group_importance": np.where(found, candidates[best], np.nan).astype(float),
        "group_direction": (np.sign(outcome.difference[best]) * found).astype(np.int8),
    }


def expression_measures(inside: Side, outside: Side, scale: Scale) -> dict[str, Array]:
    """Return fold changes and fractions. What has no meaning on the matrix's scale is NaN."""
    means, fractions = np.array([inside.mean, outside.mean]), np.array([inside.fraction, outside.fraction])
    if scale.kind in ("counts", "unlogged"):
        logs = np.log(np.maximum(means, 0) + 1e-9)
    elif scale.kind in ("scaled", "logged twice"):
        logs = np.full(means.shape, np.nan)
    else:  # scanpy's ratio of un-logged means
        logs = np.log(np.expm1(np.maximum(means, 0) * np.log(scale.log_base)) + 1e-9)
    fractions = fractions if scale.has_zeros else np.full(means.shape, np.nan)
    return {"logfoldchange": (logs[0] - logs[1]) / np.log(2), "pct_group": fractions[0], "pct_reference": fractions[1]}
