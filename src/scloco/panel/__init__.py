"""Choosing a few genes that tell all clusters apart, and measuring how well they do."""
