"""Which cells each of the tests compares. docs/clusters.md says what their p-values mean."""

from dataclasses import replace
from functools import partial

import numpy as np

from scloco._base.execution import Executor
from scloco._base.types import Array, GeneTest
from scloco.audit.evidence import Evidence
from scloco.audit.gene_tests import gene_pvalues
from scloco.audit.rare import rare_tails
from scloco.audit.statistics import Hypotheses
from scloco.data.sample import Sample
from scloco.data.scale import Scale


def contrast_pvalues(
    as_given: Hypotheses,
    is_up: Array,
    sample: Sample,
    scale: Scale,
    evidence: Evidence,
    test: GeneTest,
    executor: Executor,
) -> Array:
    """Return genes x contrasts of p-values, for the directions in `is_up`.

    Labels that were made from these genes differ in them even if they cut through noise. So unless they are
    "external", clusters that the audit cannot tell apart are joined, and cells are grouped by predicted labels.
    """
    log_base = scale.log_base if scale.is_log_normalised else None
    test_genes = partial(gene_pvalues, sample, evidence.predictor(sample), is_up, executor, log_base=log_base)
    audit = evidence.audit
    if test == "external":
        as_labelled = as_given
        pvalues = test_genes(on_labels=as_given, on_predictions=None)
    elif test == "population":
        as_labelled = as_given.merged(audit.look_up(audit.merge_into, sample.clusters))
        pvalues = test_genes(on_labels=None, on_predictions=as_labelled)
    else:
        as_labelled = as_given.merged(audit.look_up(audit.noise_group, sample.clusters))
        # The cluster's own cells have to show the difference too, and not only the group that it is merged into.
        own_cells = replace(as_given, references=as_given.references & ~as_labelled.targets)
        pvalues = test_genes(on_labels=own_cells, on_predictions=as_labelled)

    # The other genes seldom predict a handful of cells. One that the audit merges with no others is taken as labelled.
    for contrast, tails in (rare_tails(sample, as_labelled, log_base) if log_base else {}).items():
        # Doubled for the direction, and again as a second chance.
        higher = is_up[:, contrast]
        pvalues[higher, contrast] = np.minimum(pvalues[higher, contrast], 4 * tails[higher])
    return pvalues
