"""Seeders side by side in one ACTS sequencer. `benchmarks/seeding.py` is the command."""
