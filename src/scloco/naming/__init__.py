"""The rule that names clusters after lists of genes: `levels` says how far each gene is on, and `proposals` decides."""
