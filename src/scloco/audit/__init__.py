"""Which clusters are real.

`view` gives the cells coordinates. `pairs` judges two clusters, by `gaps` and `halves`. `clusters` gives each cluster
the verdict of its hardest neighbour, and collects what `merging`, `populations`, `covariates`, `doublets` and
`splitting` find. `evidence` is the entry. `statistics` compares a gene between clusters.
docs/methods/audit.md describes the method.
"""
