"""From the predictions of patches to importances."""
