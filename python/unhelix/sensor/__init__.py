"""Pixel sensors: from a particle's crossing to the charges that are read out."""

from unhelix.sensor.clusters import Clusters
from unhelix.sensor.model import (
    ATLAS_PIXEL,
    ODD_PIXEL,
    ODD_SMART_PIXEL,
    SENSORS,
    SMART_PIXEL,
    Sensor,
    get,
)
from unhelix.sensor.response import energy_loss, simulate

__all__ = [
    "ATLAS_PIXEL",
    "ODD_PIXEL",
    "ODD_SMART_PIXEL",
    "SENSORS",
    "SMART_PIXEL",
    "Clusters",
    "Sensor",
    "energy_loss",
    "get",
    "simulate",
]
