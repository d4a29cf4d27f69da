"""Detectors as data."""

from unhelix.detectors.model import Detector, Layer, Material

__all__ = ["Detector", "Layer", "Material"]
