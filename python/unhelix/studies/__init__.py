"""Work that joins several packages: calibration, training, and the papers' studies."""
