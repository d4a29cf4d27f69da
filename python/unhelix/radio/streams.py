"""A network's scores along records of any length, and the merging of neighbouring triggers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unhelix.radio.band import MERGING, Floats

#: Samples of the pieces into which a long record is cut. They fit in a processor's cache.
_PIECE = 2560
#: Samples that are converted and scored at a time.
_BLOCK = 2**18

#: Takes rows of samples and the number of each one's record. Gives a value for every few samples.
Kernel = Callable[[NDArray[Any], NDArray[np.intp]], Floats]


def window_values(
    kernel: Kernel, records: NDArray[Any], starts: NDArray[np.intp], length: int
) -> Floats:
    """`kernel` on the windows of `length` samples at `starts`, as (record, window, value)."""
    windows, count = sliding_window_view(records, length, axis=1), len(records) * len(starts)
    size, parts = max(_BLOCK // length, 16), []
    for first in range(0, max(count, 1), size):
        rows, columns = np.divmod(np.arange(first, min(first + size, count)), len(starts))
        parts.append(kernel(windows[rows, starts[columns]], rows))
    return np.concatenate(parts).reshape(len(records), len(starts), parts[0].shape[1])


def in_pieces(kernel: Kernel, records: NDArray[Any], step: int, reach: int) -> Floats:
    """`kernel` on whole records, for which it gives a value every `step` samples.

    Long records are cut into pieces that overlap by twice its `reach`, which changes no value.
    """
    length, piece = records.shape[1], max(_PIECE // reach, 4) * reach
    hop, margin = piece - 2 * reach, reach // step
    starts = np.arange(0, max(length - piece, 0) + 1, hop)
    last = window_values(kernel, records, starts[-1:], length - starts[-1])[:, 0]
    if len(starts) == 1:
        return last
    others = window_values(kernel, records, starts[:-1], piece)
    inner = others[:, :, margin:-margin].reshape(len(records), (len(starts) - 1) * hop // step)
    return np.concatenate([others[:, 0, :margin], inner, last[:, margin:]], axis=1)


def merged(scores: Floats, step: int) -> Floats:
    """Minus infinity in place of each score that a neighbour beats; of equal ones the first wins.

    Neighbours lie within `MERGING` samples along the last axis, or else are adjacent.
    """
    reach, count = max(MERGING // step, 1), scores.shape[-1]
    padded = np.pad(
        scores, [(0, 0)] * (scores.ndim - 1) + [(reach, reach)], constant_values=-np.inf
    )
    best = functools.reduce(
        np.maximum, (padded[..., i : i + count + reach + 1] for i in range(reach))
    )
    is_peak = (scores > best[..., :count]) & (scores >= best[..., reach + 1 :])
    return np.where(is_peak, scores, np.float32(-np.inf))
