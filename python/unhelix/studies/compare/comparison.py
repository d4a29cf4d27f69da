"""Pair the histograms of two outputs, and test each pair."""

from dataclasses import dataclass, replace

import numpy as np

from unhelix.errors import InputError
from unhelix.storage.output import PathLike
from unhelix.studies.compare.outputs import TRACKS_PER_EVENT, Binned, Output, read_output
from unhelix.validation import agreement
from unhelix.validation.histograms import axis

#: The chance that two samples of the same thing are said to differ, however many histograms.
FALSE_ALARMS = 0.01


@dataclass(frozen=True)
class Pair:
    """One histogram of both outputs, in the bins that they share."""

    a: Binned
    b: Binned
    p_value: float


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`.

    Attributes:
        a: the reference.
        b: the other output.
        pairs: by name, the histograms that both have, each with its `p_value`.
    """

    a: Output
    b: Output
    pairs: dict[str, Pair]

    @property
    def threshold(self) -> float:
        """The p-value below which one histogram differs: 1% over their number."""
        return FALSE_ALARMS / len(self.pairs)

    @property
    def differing(self) -> list[str]:
        """The names of the histograms that differ, the clearest first."""
        ranked = sorted(self.pairs, key=lambda name: self.pairs[name].p_value)
        return [name for name in ranked if self.pairs[name].p_value < self.threshold]

    @property
    def agree(self) -> bool:
        """Whether no histogram differs."""
        return not self.differing


def _rebinned(mine: Binned, other: Binned) -> Binned | None:
    """In the edges that both have, since axes follow the detector and the release."""
    counts, axes = mine.counts, []
    for index, (along, theirs) in enumerate(zip(mine.axes, other.axes, strict=True)):
        edges = np.array(along.edges)
        shared = np.isclose(edges[:, None], theirs.edges, rtol=1e-6, atol=1e-12).any(axis=1)
        if shared.sum() < 2:
            return None
        counts = np.add.reduceat(counts, [0, *(np.flatnonzero(shared) + 1)], axis=index + 1)
        axes.append(axis(along.label, edges[shared]))
    return Binned(mine.kind, tuple(axes), counts)


def _without_empty_events(output: Output) -> Output:
    """What a file shows that records only the events with a track. It may have none."""
    if (numbers := output.histograms.get(TRACKS_PER_EVENT)) is None:
        return output
    filled = numbers.counts[numbers.counts > 0] if numbers.counts.any() else np.zeros(1)
    changed = {TRACKS_PER_EVENT: replace(numbers, counts=filled)}
    return replace(output, histograms=output.histograms | changed)


def _p_value(a: Binned, b: Binned) -> float:
    if a.kind == "number":
        return agreement.numbers_agree(a.counts, b.counts)
    if a.kind == "spectrum":
        return agreement.spectra_agree(a.counts, b.counts)
    both = np.stack([a.counts, b.counts])
    if a.kind == "rate":
        return agreement.rates_agree(both[:, 0], both[:, 1])
    return agreement.outcomes_agree(both.reshape(2, -1, both.shape[-1]))


def compare(a: PathLike, b: PathLike) -> Comparison:
    """Test whether two outputs of `run` or `find` could be samples of the same thing.

    Args:
        a: the reference: a folder of `run`, its `histograms.root`, or a tracks file of `find`.
        b: the output to test. It may have another number of events.

    Returns:
        The verdict, and the test of each histogram that both have.
    """
    first, second = read_output(a), read_output(b)
    if not (first.lists_events and second.lists_events):
        first, second = _without_empty_events(first), _without_empty_events(second)
    pairs = {}
    for name, mine in first.histograms.items():
        theirs = second.histograms.get(name)
        if theirs is None or (mine.kind, len(mine.axes)) != (theirs.kind, len(theirs.axes)):
            continue
        left, right = _rebinned(mine, theirs), _rebinned(theirs, mine)
        if left and right and (left.kind == "number" or left.counts.any() or right.counts.any()):
            pairs[name] = Pair(left, right, _p_value(left, right))
    if not pairs:
        raise InputError(f"{a} and {b} have no histogram in common")
    return Comparison(first, second, pairs)
