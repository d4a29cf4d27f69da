"""The on-sensor cluster filter."""
