"""The track finder, its fit and the paper's scan."""
