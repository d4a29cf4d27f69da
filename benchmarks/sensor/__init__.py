"""The simulation of a pixel sensor."""
