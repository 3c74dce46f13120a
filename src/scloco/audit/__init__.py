"""Which clusters are real, and p-values that allow for clusters having been made from the same genes.

`view` gives the cells coordinates. `pairs` judges two clusters, by `gaps` and `halves`. `clusters` gives each cluster
the verdict of its hardest neighbour, and collects what `merging`, `populations`, `covariates`, `doublets` and
`splitting` find. `evidence` is the entry. `gene_tests` has the p-values, and `statistics` the test behind
them. docs/methods/audit.md describes the method.
"""
