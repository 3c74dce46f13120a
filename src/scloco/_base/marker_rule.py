"""The figures of the rule for a marker, which `markers/criteria.py` applies and `get.methods` states."""

# Shares of cells in which a gene is detected.
MOST_CELLS = 0.5
FEW_CELLS = 0.2
ENOUGH_TO_SEE = 0.1
# The log2 fold change that a stain would show, and the one that it needs where both sides have the gene.
VISIBLE_CHANGE = 1
VISIBLE_OVER_BACKGROUND = 2
