"""The length of a layer's strips, from hits that stand at the strips' centres."""

from collections.abc import Sequence

import numpy as np

from unhelix.detectors.sensors import Floats

#: Strips are between these lengths, in mm. Shorter cells are as good as points.
SHORTEST, LONGEST = 5.0, 300.0
#: Rows of strips show if they hold this many hits each, on average.
HITS_A_ROW = 3
#: The gaps between the rows then make up this share of the layer's length.
GAP_SHARE = 0.85
#: This many hits would show the rows of any layer.
TELLING_HITS = 100


def row_spacing(v: Floats) -> float | None:
    """The distance in mm between the rows that the places `v` fall into, if they do."""
    gaps = np.diff(np.sort(v))
    if not gaps.sum():
        return None
    # The gap that a place chosen at random would lie in.
    spacing = float(gaps @ gaps / gaps.sum())
    between = gaps[gaps > spacing / 4]
    in_rows = HITS_A_ROW * (len(between) + 1) <= len(v) and between.sum() > GAP_SHARE * gaps.sum()
    # Hits that merely thin out toward one end also leave wide gaps, but share no places.
    in_rows &= bool(np.median(gaps) < spacing / 50)
    return spacing if in_rows and SHORTEST < spacing < LONGEST else None


def strip_lengths(places: Sequence[Floats], is_pixel: Sequence[bool]) -> list[float | None]:
    """For each layer, given its hits' places along it, the length of its strips in mm or None."""
    found = [row_spacing(v) for v in places]
    in_pixels = [bool(each) for each, pixel in zip(found, is_pixel, strict=True) if pixel]
    # Rows in the pixels too are the particles' doing, as from a gun at a few fixed angles.
    if 2 * sum(in_pixels) > len(in_pixels):
        return [None] * len(found)
    outer = [n for n, pixel in enumerate(is_pixel) if not pixel]
    lengths = [length for n in outer if (length := found[n])]
    without = sum(not found[n] and len(places[n]) >= TELLING_HITS for n in outer)
    # A layer with too few hits to show its rows is like most of the others.
    usual = float(np.median(lengths)) if len(lengths) > max(without, 1) else None
    return [
        None if pixel else length or (usual if len(v) < TELLING_HITS else None)
        for v, pixel, length in zip(places, is_pixel, found, strict=True)
    ]
