"""Particle identification by dE/dx."""
