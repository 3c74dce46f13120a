"""What the tools tell the user about a result, as lines of the summary with which a call ends."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from scloco._base.messages import first_few, listing, record
from scloco._base.types import Array, GeneTest
from scloco._store import StoredAudit
from scloco.audit.clusters import Audit
from scloco.audit.pairs import Verdict
from scloco.core.explanation import warn_about_scores
from scloco.data.batches import MIN_BATCH_CELLS, SideSizes
from scloco.data.sample import Source
from scloco.data.survey import Survey
from scloco.inputs.labels import Grouping
from scloco.inputs.selection import Selection
from scloco.markers import Conservation, Contrast, Findings, contrasts_between
from scloco.markers.batches import MIN_REPLICATES, side_sizes
from scloco.markers.conserved import MIN_CONDITION_CELLS
from scloco.tl._attention import Concern, note

# The most clusters that a line names.
_FEW = 6


def warn_if_unsettled(findings: Findings, audit: Audit, selection: Selection) -> None:
    """Name the clusters whose top genes need more patches."""
    stability = np.array([scores.patch_stability for scores in findings.by_contrast])
    # No budget settles a list of noise, and the audit says so itself.
    stability[audit.look_up(audit.verdict, selection.reported) == Verdict.NOISE] = np.nan
    importances = np.column_stack([findings.importances(), findings.overall.importance.astype(np.float32)])
    warn_about_scores(importances, stability, selection.names)


def note_lack_of_markers(names: list[str], reasons: Sequence[str | None], *, is_unlisted: bool = False) -> None:
    """Say why some clusters have no markers. It is worse if one `is_unlisted`, with no gene that helps either."""
    for reason in filter(None, dict.fromkeys(reasons)):
        lacking = listing(compress(names, [each == reason for each in reasons]), _FEW)
        note(Concern.UNTESTED if is_unlisted else Concern.NO_MARKERS, f"No markers for {lacking}: {reason}")


def note_conservation(conservation: Conservation, selection: Selection, conditions: Grouping) -> None:
    """Name the clusters that a condition has too few cells of."""
    in_use = np.unique(conditions.labels[selection.clusters.labels >= 0])
    skipped = []
    nowhere = []
    for name, judged in zip(selection.names, conservation.judged.T, strict=True):
        if judged.any():
            skipped += [f"{name} in {condition}" for condition in conditions.named(in_use[~judged[in_use]])]
        else:
            nowhere.append(name)
    if skipped:
        note(
            Concern.FEW_SAMPLES,
            f"There are under {MIN_CONDITION_CELLS} cells, or none to compare with, for {listing(skipped)}: "
            "those clusters are judged on their other conditions.",
        )
    if nowhere:
        note(
            Concern.FEW_SAMPLES,
            f"{listing(nowhere)} cannot be judged in any one condition, so their "
            "markers come from all conditions together and may not be conserved.",
        )


def note_confounding(
    source: Source, labels: Array, grouping: Grouping, batch_key: str | None, contrasts: Sequence[Contrast]
) -> None:
    """Name the contrasts that cannot be told from batch effects."""
    if source.batches is None or not contrasts:
        return
    sizes = side_sizes(source.batches, labels, contrasts, len(grouping.names))
    unmatched = dict.fromkeys(_in_words(contrast, grouping) for contrast in compress(contrasts, ~sizes.can_match))
    if unmatched:
        line = (
            f"Too few cells share a batch of {batch_key!r} to compare {first_few(unmatched, 3)} within "
            "batches. What sets them apart is kept, but cannot be told from batch effects."
        )
        record(line)
        note(Concern.CONFOUNDED, line)


def with_closest(audit: Audit) -> list[Contrast]:
    """Return the contrasts that the verdicts rest on."""
    return [Contrast(*pair) for pair in zip(audit.clusters[:, None], audit.closest[:, None], strict=True)]


def _in_words(contrast: Contrast, grouping: Grouping) -> str:
    """Name the two sides, in the same words whichever is the target."""
    is_against_rest = len(contrast.targets) + len(contrast.reference) == len(grouping.names)
    if is_against_rest and len(contrast.targets) == 1 < len(contrast.reference):
        return f"{listing(grouping.named(contrast.targets))} with the rest"
    sides = sorted([contrast.targets.tolist(), contrast.reference.tolist()])
    return " with ".join(listing(grouping.named(side), 3) for side in sides)


def check_batches(survey: Survey, selection: Selection, batch_key: str | None, test: GeneTest) -> None:
    """Say what the batches do not allow."""
    batches = survey.source.batches
    contrasts = contrasts_between(selection.reported, selection.against)
    if batches is not None and test == "donors":
        _check_replicates(selection, side_sizes(batches, survey.labels, contrasts, len(selection.clusters.names)))
    note_confounding(survey.source, survey.labels, selection.clusters, batch_key, contrasts)


def note_lack_of_donors(names: Sequence[str], tests: Sequence[str | None], batch_key: str | None) -> None:
    """Name the clusters whose markers rest on too few batches to be said to recur."""
    lacking = [name for name, test in zip(names, tests, strict=True) if test == "cluster"]
    if batch_key is not None and lacking:
        line = (
            f"Too few batches of {batch_key!r} hold enough cells of {listing(lacking, _FEW)} to tell whether their "
            "markers would recur in another."
        )
        record(line)
        note(Concern.FEW_SAMPLES, line)


def _check_replicates(selection: Selection, sizes: SideSizes) -> None:
    """Refuse a test across batches if no cluster has enough of them, and name the clusters that lack them."""
    n_replicates = sizes.enough.sum(axis=0) * sizes.can_match
    needs = (
        f"test='donors' needs {MIN_REPLICATES} batches that each hold {MIN_BATCH_CELLS} cells of a cluster and "
        f"{MIN_BATCH_CELLS} of its reference"
    )
    if n_replicates.max() < MIN_REPLICATES:
        raise ValueError(f"{needs}, and no cluster has more than {n_replicates.max()}. Leave test out.")
    lacking = np.array(selection.names, object)[n_replicates < MIN_REPLICATES]
    if len(lacking):
        note(Concern.UNTESTED, f"{needs}. With fewer, {listing(lacking)} cannot be tested, and have no markers.")


def note_audit(audit: StoredAudit) -> None:
    """Give the flags and the noise verdicts that call for a decision, from the table that `get.clusters` gives."""
    table = audit.table()

    def some(is_meant: pd.Series) -> str:
        return listing(table.index[is_meant], _FEW)

    is_junk = table["low_quality"]
    if is_junk.any():
        note(Concern.JUNK, f"Low quality, like damaged cells or empty droplets: {some(is_junk)}. Look, and remove.")
    blends = [f"{cluster!r} (of {parents})" for cluster, parents in table["mixture_of"].dropna().items()]
    if blends:
        note(Concern.DOUBLETS, f"These look like doublets: {first_few(blends, 3)}. Check with a doublet finder.")

    is_merged = table["merged_as"].duplicated(keep=False)
    if is_merged.any():
        note(Concern.NOISE, f"Only noise tells {some(is_merged)} from their closest. get.merged_labels merges them.")
    is_in_doubt = (table["verdict"] == "noise") & ~is_merged & ~is_junk
    if is_in_doubt.any():
        line = f"{some(is_in_doubt)} may differ from the closest cluster by noise alone: let the biology decide."
        note(Concern.NOISE, line)

    for covariate, rows in table.groupby("explained_by"):
        pairs = sorted({tuple(sorted(pair)) for pair in rows["split_from"].dropna().items()})
        if pairs:
            twins = first_few([f"{first!r} and {second!r}" for first, second in pairs], _FEW)
            note(Concern.TWINS, f"Twins, of one type that {covariate!r} split: {twins}. Give each pair one name.")
        # Those of the batches have their own line.
        untold = rows.index[rows["split_from"].isna()] if covariate != audit.params.get("batch_key") else []
        if len(untold):
            line = f"Confounded with {covariate!r}, which may be what sets them apart: {listing(untold, _FEW)}."
            note(Concern.TWINS, f"{line} That is no reason to merge.")
    has_gap = table["can_split"] & ~is_junk & table["mixture_of"].isna()
    if has_gap.any():
        note(Concern.GAP, f"There is a gap inside {some(has_gap)}. Cluster each again on its own.")
