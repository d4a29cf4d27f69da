"""Helix-unraveling track finding, dE/dx identification and on-sensor filters for ACTS."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unhelix import detectors
    from unhelix.seeding.scan import scan
    from unhelix.seeding.seeder import Seeder
    from unhelix.seeding.transform import peaks, unravel

__all__ = ["Seeder", "detectors", "peaks", "scan", "unravel"]

# Names load on first use, so that `import unhelix` and `unhelix --help` stay quick.
_HOMES = {"Seeder": "seeder", "peaks": "transform", "scan": "scan", "unravel": "transform"}
_PACKAGES = ("acts", "detectors", "io", "pid", "pixelfilter", "seeding", "sensor", "validation")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"unhelix.seeding.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"unhelix.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("unhelix")
    raise AttributeError(f"module 'unhelix' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*_HOMES, *_PACKAGES, "__version__"})
