"""Which clusters are real, from coordinates and labels, and tests of their genes."""
