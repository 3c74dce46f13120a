"""From scores of the masked genes to a result for every gene: fold changes, directions and rank order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import false_discovery_control

from scloco._messages import listing, warn
from scloco._store import Result
from scloco._typing import Array
from scloco.core.explanation import rank_features
from scloco.core.scoring.scores import OVERALL, Scores
from scloco.data.summary import Summary
from scloco.tl._expression import Expression
from scloco.tl._grouping import Selection


@dataclass(frozen=True)
class Ranking:
    """Scores of the masked genes, with a column for each reported cluster and a last, overall one."""

    scores: Scores
    rounds: Array  #: 0 for constant genes
    last_score: Array
    difference: Array  #: genes x clusters; its sign is the gene's direction


def mean_differences(expression: Expression, selection: Selection, summary: Summary) -> Array:
    """Return masked genes x reported clusters: the mean in the cluster, less that in its reference."""
    (inside, _), (outside, _) = _means_and_fractions(selection, summary)
    return (inside - outside)[expression.features]


def tabulate(
    expression: Expression,
    selection: Selection,
    summary: Summary,
    ranking: Ranking,
    pvalues: Array | None,
    params: dict[str, Any],
) -> Result:
    """Assemble what is stored, and warn of clusters that have no marker."""

    def for_all_genes(masked: Array, fill: float = np.nan) -> Array:
        table = np.full((len(expression.genes), *masked.shape[1:]), fill)
        table[expression.features] = masked
        return table

    scores = ranking.scores
    value, se, patch_se = (for_all_genes(table) for table in (scores.value, scores.se, scores.patch_se))
    direction = for_all_genes(np.sign(ranking.difference) * (ranking.rounds > 0)[:, None], 0)
    rank = for_all_genes(rank_features(ranking.rounds, ranking.last_score))
    (inside, pct_group), (outside, pct_reference) = _means_and_fractions(selection, summary)
    adjusted = None if pvalues is None else false_discovery_control(pvalues, axis=0)
    untested = np.full(direction.shape, np.nan)
    by_group = {
        "importance": value[:, :OVERALL],
        "se": se[:, :OVERALL],
        "patch_se": patch_se[:, :OVERALL],
        "direction": direction,
        "logfoldchange": log_fold_changes(inside, outside, expression.log_base),
        "pct_group": pct_group,
        "pct_reference": pct_reference,
        "pval": untested if pvalues is None else for_all_genes(pvalues),
        "pval_adj": untested if adjusted is None else for_all_genes(adjusted),
    }
    by_gene = {
        "importance": value[:, OVERALL],
        "se": se[:, OVERALL],
        "rank": rank,
        "round": for_all_genes(ranking.rounds, 0).astype(np.int16),
    }

    key = value[:, :OVERALL]
    if np.isnan(key).all():
        key = np.broadcast_to(value[:, [OVERALL]], key.shape)
    elif len(bare := selection.reported[~((key > 0) & (direction > 0)).any(axis=0)]):
        warn(
            f"No markers for {listing(selection.grouping.named(bare))}: no gene that is higher there has a positive "
            "importance. scloco.get.markers(adata, direction='down') lists the genes that are lower."
        )
    unscored = np.isnan(key) | (direction == 0)
    # Scored genes that are up, then those that are down; then the unscored, by how far they got.
    keys = (np.broadcast_to(rank[:, None], key.shape), -np.nan_to_num(key), direction < 0, direction == 0, unscored)
    order = np.lexsort(keys, axis=0)
    params = params | expression.params | selection.params
    return Result(expression.genes, selection.names, order, by_group, by_gene, params)


def log_fold_changes(inside: Array, outside: Array, base: float) -> Array:
    """Compute scanpy's log2 ratio of un-logged means, without overflow. Negative means give NaN."""

    def log_of_unlogged(mean: Array) -> Array:
        x = np.where(mean >= 0, mean * np.log(base), np.nan)
        return np.where(x > 40, x, np.log(np.expm1(np.minimum(x, 40)) + 1e-9))

    return (log_of_unlogged(inside) - log_of_unlogged(outside)) / np.log(2)


def _means_and_fractions(selection: Selection, summary: Summary) -> tuple[Array, Array]:
    """Return, for the clusters and then for their references, (means, fractions) x genes x clusters."""
    own = np.eye(len(summary.sizes))[selection.reported]
    others = np.zeros_like(own)
    for row, cluster in zip(others, selection.reported, strict=True):
        row[selection.against(cluster)] = 1
    return summary.pooled(own), summary.pooled(others)
