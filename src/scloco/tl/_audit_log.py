"""Saying in a few lines what a stored audit holds that needs the user's attention."""

from scanpy import logging as logg

from scloco._messages import first_few, listing
from scloco._store import StoredAudit


def log_audit(audit: StoredAudit) -> None:
    """Log the noise verdicts and the flags, from the table that `get.clusters` gives."""
    table = audit.table()
    is_noise = table["verdict"] == "noise"
    is_merged = table["merged_as"].duplicated(keep=False)
    if (is_noise & is_merged).any():
        logg.warning(
            f"nothing reproducible tells {listing(table.index[is_noise & is_merged], 6)} from a neighbour in "
            f"{audit.groupby!r}. Look at scloco.get.clusters; get.merged_labels would merge them."
        )
    if (is_noise & ~is_merged).any():
        logg.warning(
            f"{listing(table.index[is_noise & ~is_merged], 6)} may differ from a neighbour by noise alone. That is in "
            "doubt or there is a flag, so get.merged_labels keeps them: let the biology decide."
        )
    for covariate, rows in table.groupby("explained_by"):
        pairs = sorted({tuple(sorted(pair)) for pair in rows["split_from"].items()})
        splits = first_few([f"{first!r} from {second!r}" for first, second in pairs])
        logg.warning(f"{covariate!r} accounts for the split of {splits}. See scloco.get.clusters.")
    blends = [f"{cluster!r} (of {parents})" for cluster, parents in table["mixture_of"].dropna().items()]
    if blends:
        logg.warning(f"clusters that look like doublets: {first_few(blends)}. Check them with a doublet finder.")
    if table["can_split"].any():
        with_gap = listing(table.index[table["can_split"]], 6)
        logg.warning(f"clusters with a gap inside: {with_gap}. Cluster each again on its own.")
