"""Field maps in the files that ACTS reads: text or ROOT, in (r, z) or in (x, y, z)."""

import re
from pathlib import Path

import numpy as np

from unhelix.detectors.field import FieldMap, Numbers
from unhelix.detectors.field_sampling import check_reach, sample_field
from unhelix.errors import InputError
from unhelix.storage.output import PathLike
from unhelix.storage.ownership import protect

#: The columns of each kind of map, by their number.
COLUMNS = {4: ("r", "z", "br", "bz"), 6: ("x", "y", "z", "bx", "by", "bz")}
MAX_BYTES, HEAD_LINES = 10**9, 100

_NUMBER = re.compile(r"[-+]?[.,]?\d[-+\d.,eE]*")
#: Any other comma in a row is a decimal one.
_COMMA_SEPARATES = re.compile(r",\s|\s,|^[^\s;]+$")
_TIDY = str.maketrans(",;\N{MINUS SIGN}", "  -")


def read_field_map(path: PathLike, extent: tuple[float, float]) -> FieldMap:
    """Read a map in mm and T, with a row for each node of a grid.

    Args:
        path: Text with the columns r, z, Br, Bz or x, y, z, Bx, By, Bz, in that order unless a
            header names them; or a ROOT file with a tree of those branches. A map of the positive
            side of an axis is mirrored.
        extent: The largest r and |z| of the tracker, in mm: `Detector.extent`.

    Returns:
        The field in (r, z).

    Raises:
        InputError: If the rows are no grid, or the field is not a solenoid's within the tracker.
    """
    path = Path(path)
    protect(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it may have up to {MAX_BYTES:,} bytes, got {path.stat().st_size:,}")
        rows = _root_rows(path) if path.suffix.lower() == ".root" else _text_rows(path)
        axes, field = _whole_space(*_grid(rows))
        if len(axes) == 3:
            return _from_cartesian(axes, field, extent)
        check_reach(axes[0], axes[1], *extent)
        return FieldMap(axes[0], axes[1], bz=field[..., 1], br=field[..., 0])
    except ValueError as error:
        raise InputError(f"field map {path}: {error}") from None


def _root_rows(path: Path) -> Numbers:
    import uproot

    with uproot.open({path: None}) as file:
        for tree in file.values(filter_classname="TTree"):
            branches = {name.lower(): tree[name] for name in tree.keys()}  # noqa: SIM118
            for names in COLUMNS.values():
                if set(names) <= set(branches):
                    return np.column_stack([branches[name].array(library="np") for name in names])
    raise InputError("no tree has the branches r, z, Br, Bz or x, y, z, Bx, By, Bz")


def _text_rows(path: Path) -> Numbers:
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace('"', "")
    lines = [tidy for line in text.splitlines() if (tidy := line.strip(" \t,;"))]
    start, columns = _layout(lines)
    body = "\n".join(line for line in lines[start:] if line[0] not in "#%")
    if not body:
        raise InputError("it has no rows of numbers")
    if ";" in body or not _COMMA_SEPARATES.search(body.partition("\n")[0]):
        if "," in body and "." in body:
            raise InputError("it has both points and commas in numbers: drop thousands separators")
        body = body.replace(",", ".")
    rows = body.translate(_TIDY).splitlines()
    if len(widths := {len(row.partition("#")[0].split()) for row in rows}) > 1:
        raise InputError(f"its rows must be equally long, got {sorted(widths)} values")
    return np.loadtxt(rows, usecols=columns, ndmin=2)


def _layout(lines: list[str]) -> tuple[int, list[int]]:
    """The first line of numbers, and the place of each of `COLUMNS` in it."""
    for number, line in enumerate(lines[:HEAD_LINES]):
        words = re.sub(r"\[.*?\]|\(.*?\)|/\w+|[_#%]", "", line.lower()).translate(_TIDY).split()
        for names in reversed(COLUMNS.values()):
            if set(names) <= set(words):
                if unit := re.search(r"[\[(/](cm|m|k?gauss|k?g|mt)\b", line.lower()):
                    raise InputError(f"its units must be mm and T, got {unit[1]}")
                return number + 1, [words.index(name) for name in names]
        cells = re.split(r"[\s;,]+" if _COMMA_SEPARATES.search(line) else r"[\s;]+", line)
        if len(cells) in COLUMNS and all(map(_NUMBER.fullmatch, cells)):
            return number, list(range(len(cells)))
    raise InputError("no line has or names the numbers r, z, Br, Bz or x, y, z, Bx, By, Bz")


def _grid(rows: Numbers) -> tuple[list[Numbers], Numbers]:
    """The nodes along each axis, and the field's components on their grid."""
    if not np.isfinite(rows).all():
        raise InputError("its numbers must be finite")
    dimensions = rows.shape[1] // 2
    found = [np.unique(column.round(3), return_inverse=True) for column in rows.T[:dimensions]]
    axes = [nodes for nodes, _ in found]
    shape = tuple(map(len, axes))
    if min(shape) > 1 and np.prod(shape, dtype=float) <= len(rows):
        field = np.full((*shape, dimensions), np.nan)
        field[tuple(index for _, index in found)] = rows[:, dimensions:]
        if not np.isnan(field).any():
            return axes, field
    raise InputError(
        f"its rows must fill a grid of two or more nodes each way, "
        f"got {len(rows)} rows for {' x '.join(map(str, shape))} nodes"
    )


def _whole_space(axes: list[Numbers], field: Numbers) -> tuple[list[Numbers], Numbers]:
    """Mirror a map of the positive side of x, y or z, as a solenoid's field is mirrored."""
    z_axis = len(axes) - 1
    for axis in range(3) if len(axes) == 3 else [z_axis]:
        nodes = axes[axis]
        if nodes[0] >= 0:
            flipped = np.arange(len(axes)) != axis if axis == z_axis else np.arange(3) == axis
            others = np.flatnonzero(nodes > 0)[::-1]
            axes[axis] = np.concatenate([-nodes[others], nodes])
            mirror = field.take(others, axis) * np.where(flipped, -1, 1)
            field = np.concatenate([mirror, field], axis)
    return axes, field


def _from_cartesian(axes: list[Numbers], field: Numbers, extent: tuple[float, float]) -> FieldMap:
    from scipy.interpolate import RegularGridInterpolator

    found = sample_field(RegularGridInterpolator(axes, field, bounds_error=False), *extent)
    if isinstance(found, FieldMap):
        return found
    return FieldMap.from_profile(((0.0, 1.0),), found, *extent)
