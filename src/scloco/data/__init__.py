"""The matrix in blocks, the working sample, cluster means, batch effects and principal components."""
