"""Seeders side by side in one ACTS sequencer. `python -m benchmarks.seeding` is the command."""
