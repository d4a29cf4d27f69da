"""Collisions and decays."""
