"""A detector inferred from hits that carry volume and layer ids."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.detectors.model import Detector, Layer, Shape
from unhelix.detectors.sensors import Floats, groups, guessed_readout
from unhelix.detectors.strip_lengths import strip_lengths
from unhelix.errors import InputError

#: The name of such a detector.
INFERRED = "inferred from the hits"
#: No layer is deeper than this, in mm, so hits spread further show which way it extends.
MAX_DEPTH = 60.0
#: Layers that reach within this radius, in mm, are taken to be pixels.
PIXEL_RADIUS = 220.0
#: No beam pipe is narrower, in mm; the first layer of a detector in centimetres is.
LEAST_RADIUS = 8.0
#: Discs may stand inside the beam's vacuum, and reach this close to the beam, in mm.
LEAST_DISC_RADIUS = 3.0
#: Hits without layer ids lie on different layers if a gap this wide, in mm, is between them.
#: Further out, where modules are staggered more, it must also be this share of r or |z|.
LAYER_GAP, LAYER_GAP_SHARE = 8.0, 0.03


class TooFewLayers(InputError):
    """The hits lie on fewer layers than a track needs."""


def from_hits(
    x: ArrayLike, y: ArrayLike, z: ArrayLike, volume: ArrayLike, layer: ArrayLike
) -> Detector:
    """One layer for each (volume, layer) among the hits, which may come from many events."""
    r, z = np.hypot(x, y, dtype=float), np.asarray(z, dtype=float)
    volume, layer = np.asarray(volume), np.asarray(layer)
    if not (r.ndim == 1 and r.shape == z.shape == volume.shape == layer.shape):
        raise InputError("x, y, z, volume and layer must be flat arrays of one length")
    if not (np.isfinite(r) & np.isfinite(z)).all():
        raise InputError("hit coordinates must be finite, got NaN or infinity")
    members = {(int(volume[i[0]]), int(layer[i[0]])): i for i in groups(volume, layer)}
    has_discs = any(_is_flat(r[i], z[i]) for i in members.values())
    for ids, rows in members.items():
        _check_units(r[rows], z[rows], ids, has_discs)
    shapes = {ids: _evident_shape(r[i], z[i], ids) for ids, i in members.items()}

    parts = []
    for ids, rows in members.items():
        shape = shapes[ids] or _likely_shape(r[rows], z[rows], ids[0], shapes)
        # The discs at both ends may share their ids.
        ends = [rows[z[rows] < 0], rows[z[rows] >= 0]] if shape == "disc" else [rows]
        parts += [(shape, r[end], z[end], ids) for end in ends if len(end)]
    lengths = strip_lengths(
        [radii if shape == "disc" else heights for shape, radii, heights, _ in parts],
        [radii.min() < PIXEL_RADIUS for _, radii, _, _ in parts],
    )
    layers = [_layer(*part, length) for part, length in zip(parts, lengths, strict=True)]
    if len(layers) < 3:
        raise TooFewLayers(f"a detector needs hits on 3 layers or more, got {len(layers)}")
    return Detector(INFERRED, tuple(layers), field_assumed=True)


def layers_by_gaps(
    x: ArrayLike, y: ArrayLike, z: ArrayLike, volume: ArrayLike
) -> NDArray[np.int64]:
    """Layer ids for hits that have only a volume, which is all cylinders or all discs."""
    r, z = np.hypot(x, y, dtype=float), np.asarray(z, dtype=float)
    layer = np.zeros(len(r), np.int64)
    for rows in groups(np.asarray(volume)) if len(r) else ():
        (radial, r_depth), (axial, z_depth) = _split(r[rows]), _split(z[rows])
        if max(r_depth, z_depth) > MAX_DEPTH:
            barrel = r_depth < z_depth
        elif max(radial.max(), axial.max()) > 2 * min(radial.max(), axial.max()):
            barrel = radial.max() < axial.max()  # along the layers, sparse hits fall apart
        else:
            barrel = np.abs(z[rows]).min() < 2 * r[rows].min()
        layer[rows] = radial if barrel else axial
    return layer


def _split(position: Floats) -> tuple[NDArray[np.int64], float]:
    """Number the stretches between gaps from 1, and give the length of the longest."""
    order = np.argsort(position)
    line = position[order]
    gaps = np.diff(line) > np.maximum(LAYER_GAP, LAYER_GAP_SHARE * np.abs(line[1:]))
    number = np.empty(len(line), np.int64)
    number[order] = np.cumsum(np.append(1, gaps))
    return number, float((line[np.append(gaps, True)] - line[np.append(True, gaps)]).max())


def _is_flat(r: Floats, z: Floats) -> bool:
    """Whether hits spread in r as those of no cylinder do, however small the disc is."""
    return bool(np.ptp(r) > max(np.median(r) / 2, 4 * np.ptp(np.abs(z))))


def _check_units(r: Floats, z: Floats, ids: tuple[int, int], has_discs: bool) -> None:
    may_be_disc = has_discs and np.ptp(np.abs(z)) <= max(np.ptp(r), LEAST_DISC_RADIUS)
    if np.median(r) < (LEAST_DISC_RADIUS if may_be_disc else LEAST_RADIUS):
        raise InputError(
            f"the hits of volume {ids[0]}, layer {ids[1]} lie {np.median(r):.2g} mm from the beam, "
            "inside any beam pipe: are they in centimetres or metres, not millimetres?"
        )


def _evident_shape(r: Floats, z: Floats, ids: tuple[int, int]) -> Shape | None:
    name = f"volume {ids[0]}, layer {ids[1]}"
    radial, axial = np.ptp(r), np.ptp(np.abs(z))
    if min(radial, axial) > 2 * MAX_DEPTH:
        raise InputError(
            f"the hits of {name} span {radial:.0f} mm in r and {axial:.0f} mm in z, so they are "
            "neither one cylinder nor one disc: name a detector"
        )
    if max(radial, axial) < MAX_DEPTH and not _is_flat(r, z):
        return None
    return "disc" if radial > axial else "cylinder"


def _likely_shape(
    r: Floats, z: Floats, volume: int, shapes: dict[tuple[int, int], Shape | None]
) -> Shape:
    """For a few hits close together: the shape of their volume, or one that faces the track."""
    others = {shape for ids, shape in shapes.items() if ids[0] == volume and shape}
    if len(others) == 1:
        return others.pop()
    return "disc" if np.abs(z).mean() > 2 * r.mean() else "cylinder"


def _layer(shape: Shape, r: Floats, z: Floats, ids: tuple[int, int], strips: float | None) -> Layer:
    """`strips` is the length of its strips in mm, if its hits stand at their centres."""
    r_min, r_max, z_min, z_max = map(float, (r.min(), r.max(), z.min(), z.max()))
    readout = guessed_readout(r_min < PIXEL_RADIUS, r_min)
    if strips:
        readout["sigma_v"] = round(strips / 12**0.5, 1)
    # n hits leave about 1/n of a layer unseen at each end.
    unseen = min(3 / len(r), 0.5)
    if shape == "cylinder":
        margin = max(unseen * (z_max - z_min + r_max), (strips or 0) / 2)
        z_min, z_max = z_min - margin, z_max + margin
    else:
        margin = max(unseen * (r_max - r_min + r_min / 2), (strips or 0) / 2)
        r_min, r_max = max(r_min - margin, r_min / 2), r_max + margin
    return Layer(shape, r_min, r_max, z_min, z_max, volume=ids[0], layer=ids[1], **readout)
