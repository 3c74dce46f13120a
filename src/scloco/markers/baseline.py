"""A baseline's importances, in the form of Cluster LOCO's findings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from scloco._base.types import Array, Matrix
from scloco.data.matrix import row_squares
from scloco.data.summary import Summary
from scloco.markers.contrasts import Contrast
from scloco.markers.findings import ContrastScores, Findings, OverallScores


def baseline_findings(
    X: Matrix, by_cluster: Array, overall: Array, contrasts: Sequence[Contrast], summary: Summary
) -> Findings:
    """Take cells x genes, and importances as genes x clusters and over all. Baselines have no errors or p-values."""
    ranges = X.max(axis=0) - X.min(axis=0)
    varying = np.ravel(ranges.toarray() if sparse.issparse(ranges) else ranges) > 0
    unknown = np.full(len(varying), np.nan)
    by_contrast = []
    for contrast in contrasts:
        scores = ContrastScores.unscored(summary.difference(contrast.targets, contrast.reference))
        by_contrast.append(replace(scores, importance=by_cluster[:, contrast.targets[0]] * varying))
    overall_scores = OverallScores(overall * varying, unknown, np.where(varying, 0, np.inf), last_score=overall)

    n_cells = X.shape[0]
    mean = np.ravel(X.sum(axis=0, dtype=np.float64)) / n_cells
    variance = np.maximum(row_squares(X.T) / n_cells - mean**2, 0)
    return Findings(by_contrast, overall_scores, np.sqrt(variance), varying, settings=[{}])
