"""A mixed-kernel SVM that drops the pixel clusters of low-pT particles."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unhelix.pixelfilter.clusters import Clusters
from unhelix.pixelfilter.device import AnalogueDevice
from unhelix.pixelfilter.machine import mixed_kernel
from unhelix.pixelfilter.metrics import performance
from unhelix.pixelfilter.model import ClusterFilter
from unhelix.pixelfilter.placement import Placement

if TYPE_CHECKING:
    from unhelix.pixelfilter.svc import MixedKernelSVC

__all__ = [
    "AnalogueDevice",
    "ClusterFilter",
    "Clusters",
    "MixedKernelSVC",
    "Placement",
    "mixed_kernel",
    "performance",
]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to load, and applying a trained filter does not need it.
    if name == "MixedKernelSVC":
        return import_module("unhelix.pixelfilter.svc").MixedKernelSVC
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
