"""Whole runs of `unhelix run`."""
