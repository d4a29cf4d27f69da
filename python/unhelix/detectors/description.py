"""The detector file: a few lines of TOML for each barrel and end cap."""

import math
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from unhelix.detectors.field import is_in_tesla
from unhelix.detectors.field_file import read_field_map
from unhelix.detectors.model import Detector, Layer, Material
from unhelix.errors import InputError
from unhelix.settings import Settings
from unhelix.storage.output import PathLike

S = TypeVar("S", bound=Settings)
Numbers = tuple[float, ...] | float

VERSION = 1
MAX_BYTES = 2_000_000
#: tomllib's time and memory grow with the square of the number of parts in a dotted key.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){16}""")


@dataclass(frozen=True)
class _File(Settings):
    name: str | float
    version: float = VERSION
    field: float | None = None
    field_map: str | None = None
    field_profile: tuple[tuple[float, float], ...] = ()
    barrel: Any = ()
    endcap: Any = ()
    beam_pipe: Any = None
    material: Any = ()


@dataclass(frozen=True)
class _BeamPipe(Settings):
    r: float
    x0: float


@dataclass(frozen=True)
class _Shell(Settings):
    r: Numbers
    z: Numbers
    x0: Numbers
    grams_per_x0: float = Material.grams_per_x0


@dataclass(frozen=True)
class _Group(Settings):
    r: Numbers
    z: Numbers
    depth: float = 10.0  #: full extent of a layer across itself, in mm
    technology: str = "pixel"
    x0: Numbers | None = None  #: in equal bins along the layer
    grams_per_x0: float = Material.grams_per_x0
    volume: float = 0
    layers: Numbers | None = None
    sigma_u: float | None = None
    sigma_v: float | None = None
    stereo_shift: float = 0.0
    stereo_angle: float = 0.0


def from_file(path: PathLike) -> Detector:
    """The detector that a TOML file describes; see docs/detectors.md."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it must be under {MAX_BYTES:,} bytes, got {path.stat().st_size:,}")
        text = path.read_text(encoding="utf-8-sig")
        if _DEEP_KEY.search(text):
            raise InputError("a key has over 16 dotted parts, and no setting has more than two")
        return _detector(tomllib.loads(text), path)
    except (ValueError, RecursionError, OverflowError) as error:
        raise InputError(f"detector file {path}: {error}") from None


def _detector(description: dict[str, Any], path: Path) -> Detector:
    if (version := description.get("version", VERSION)) != VERSION:
        raise InputError(
            f"version is {version!r}, and this release reads {VERSION}: upgrade unhelix"
        )
    content = _section(_File, {"name": path.stem} | description, "the file")
    layers, material = [], []
    for kind, entries in (("barrel", content.barrel), ("endcap", content.endcap)):
        for entry in _listed(entries):
            group = _section(_Group, entry, f"[[{kind}]]")
            for layer in _layers(kind, group):
                layers.append(layer)
                if group.x0 is not None:
                    material.append(_shell(layer, _listed(group.x0), group.grams_per_x0))
    passive = [_passive(_section(_Shell, e, "[[material]]")) for e in _listed(content.material)]
    if (material or passive or content.beam_pipe is not None) and len(material) < len(layers):
        raise InputError("give x0 for every [[barrel]] and [[endcap]], or no material at all")
    material += passive
    if content.beam_pipe is not None:
        pipe = _section(_BeamPipe, content.beam_pipe, "[beam_pipe]")
        reach = max((max(-layer.z_min, layer.z_max) for layer in layers), default=1.0)
        material.append(Material("cylinder", pipe.r, (-reach, reach), (pipe.x0,)))
    return _in_field(Detector(str(content.name), tuple(layers), tuple(material)), content, path)


def _in_field(detector: Detector, content: _File, path: Path) -> Detector:
    field, profile = content.field, content.field_profile
    if content.field_map is not None:
        if profile:
            raise InputError("give a field_map or a field_profile, not both")
        grid = read_field_map(path.parent / Path(content.field_map).expanduser(), detector.extent)
        return detector.with_field(grid if field is None else grid.scaled_to(field))
    if field is None and not is_in_tesla(profile, None):
        return replace(detector, field_profile=profile, field_assumed=True)
    field = profile[0][1] if field is None else field
    return replace(detector, field=field, field_profile=profile)


def _layers(kind: str, group: _Group) -> Iterator[Layer]:
    across, along = ("r", "z") if kind == "barrel" else ("z", "r")
    positions = _listed(getattr(group, across))
    numbers = [0] * len(positions) if group.layers is None else _listed(group.layers)
    extent = _listed(getattr(group, along))
    for key, values, count in ((along, extent, 2), ("layers", numbers, len(positions))):
        if len(values) != count:
            raise InputError(f"{key} must be {count} numbers, got {getattr(group, key)}")
    details = {k: getattr(group, k) for k in ("sigma_u", "sigma_v", "stereo_shift", "stereo_angle")}
    details |= {"technology": group.technology.lower(), "volume": int(group.volume)}
    low, high = extent
    for position, number in zip(positions, numbers, strict=True):
        near, far = position - group.depth / 2, position + group.depth / 2
        if kind == "barrel":
            yield Layer("cylinder", near, far, low, high, layer=int(number), **details)
        else:
            yield Layer("disc", low, high, near, far, layer=int(number), **details)


def _shell(layer: Layer, x0: tuple[float, ...], grams_per_x0: float) -> Material:
    if not x0:
        raise InputError("x0 must be one or more numbers, got none")
    edges = tuple(np.linspace(*layer.along, len(x0) + 1).tolist())
    return Material(layer.shape, layer.position, edges, x0, grams_per_x0)


def _passive(shell: _Shell) -> Material:
    match _listed(shell.r), _listed(shell.z):
        case (r,), (_, _, *_) as z if 0 < r < math.inf and all(map(math.isfinite, z)):
            return Material("cylinder", r, z, _listed(shell.x0), shell.grams_per_x0)
        case (_, _, *_) as r, (z,) if r[0] >= 0 and all(map(math.isfinite, (*r, z))):
            return Material("disc", z, r, _listed(shell.x0), shell.grams_per_x0)
    raise InputError(
        "[[material]] needs a positive r and edges in z, or a z and edges in r, "
        f"got r = {shell.r}, z = {shell.z}"
    )


def _section(kind: type[S], entry: Any, name: str) -> S:
    if not isinstance(entry, dict):
        raise InputError(f"{name} must be a table of settings, got {entry!r}")
    return kind.from_dict({key.lower(): _number(value) for key, value in entry.items()}, name)


def _number(value: Any) -> Any:
    """`2`, `2.0` and `[2]` are all the same float."""
    match value:
        case [number] | number if type(number) in (int, float):
            return float(number)
    return value


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)
