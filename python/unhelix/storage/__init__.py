"""Output that is whole or absent, locks, manifests, and the envelope of stored models."""
