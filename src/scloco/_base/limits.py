"""Sizes past which a call is refused before it computes, and bounds that several packages share."""

import math

MAX_CLUSTERS = 500
MAX_BATCHES = 5_000
#: Each is a run of its own.
MAX_CONDITIONS = 50
MAX_GENE_SETS = 50_000
MAX_FEATURES = 200_000
#: Chosen for a panel, beside those that it has to include.
MAX_PANEL_GENES = 1_000
MAX_INCLUDED_GENES = 10_000
MAX_PATCHES = 1_000_000
#: Cells loaded as the working sample.
MAX_SAMPLE_CELLS = 200_000
MAX_SPLIT_FEATURES = 2_000
#: Ward and spectral clustering hold a cells x cells matrix.
MAX_PAIRWISE_CELLS = 10_000
#: What one round may keep of its patches until they are scored.
MAX_ROUND_MEGABYTES = 4_000
#: No log-normalised value comes near this.
LARGEST_LOG_VALUE = 30
#: Smaller clusters cannot be both learned and tested.
MIN_CLUSTER_SIZE = 3
#: A marker's adjusted p-value is below this.
SIGNIFICANCE = 0.05
#: A cluster has a name, or a lineage, if this share of its cells has it.
MOST_OF_A_CLUSTER = 0.8
#: The d' between the halves of one Gaussian, cut perfectly: 2.65. A real gap has to beat it.
SLICE_SEPARATION = 2 * math.sqrt(2 / (math.pi - 2))


def check_limit(what: str, value: int, limit: int, cure: str) -> None:
    """Refuse a size past its limit."""
    if value > limit:
        raise ValueError(f"{value:,} {what} exceed the limit of {limit:,}. {cure}")
