"""Reading and checking what users bring: the matrix, labels, covariates, genes, lists and files."""
