"""The air-shower trigger."""
