"""Event and cluster files."""
