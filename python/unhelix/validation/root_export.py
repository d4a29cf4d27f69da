"""Histograms in the form that ROOT's users expect: even bins to fit, and labels that ROOT draws."""

from collections.abc import Mapping
from typing import Any

import numpy as np

#: ROOT reads a title as Latin-1, and draws these from its own markup.
_MARKUP = {
    **{
        letter: f"#{name}"
        for letter, name in zip(
            "ηφθχβγπσ", ("eta", "phi", "theta", "chi", "beta", "gamma", "pi", "sigma"), strict=True
        )
    },
    "Δ": "#Delta",
    "µ": "#mu",
    "²": "^{2}",
}
#: The width of a residual's even bins, in its unit. It is the same in every run, so that `hadd` can
#: add them.
_STEPS = {"pt": 0.002, "d0": 0.004, "z0": 0.01, "phi": 1e-4, "theta": 5e-5}
_EVEN_BINS = 1000


def for_root(histograms: Mapping[str, Any]) -> dict[str, Any]:
    """All that a ROOT file gets, by name.

    Each `residual_*` gets even bins, since a fit takes a bin's count for a density. Its own bins,
    which widen outward and so hold both the finest core and the tails, stay as `residual_*_wide`.
    """
    found: dict[str, Any] = {}
    for name, histogram in histograms.items():
        found[name] = histogram
        if step := _STEPS.get(name.partition("residual_")[2].partition("_vs_")[0]):
            found[name], found[f"{name}_wide"] = _evenly_binned(histogram, step), histogram
    return {name: _relabelled(found[name]) for name in sorted(found)}


def plain_label(label: str) -> str:
    """A label of `for_root` without ROOT's markup."""
    for letter, markup in _MARKUP.items():
        label = label.replace(markup, letter)
    return label


def _evenly_binned(histogram: Any, step: float) -> Any:
    """The same entries, with each old bin's spread evenly over its width. Counts stay whole."""
    import hist

    *others, old = histogram.axes
    reach, weighted = step * _EVEN_BINS / 2, histogram.storage_type is hist.storage.Weight
    new = hist.axis.Regular(_EVEN_BINS, -reach, reach, label=old.label)
    even: Any = hist.Hist(*others, new, storage=histogram.storage_type())
    view = even.view(flow=True)

    def spread(contents: Any) -> Any:
        rows = contents.reshape(-1, old.extent).cumsum(axis=1)
        below = np.array([np.interp(new.edges, old.edges, row[:-1]) for row in rows])
        below = below if weighted else below.round()
        return np.diff(below, prepend=0, append=rows[:, -1:]).reshape(view.shape)

    if weighted:
        view.value = spread(histogram.values(flow=True))
        view.variance = np.maximum(spread(histogram.variances(flow=True)), 0)
    else:
        view[...] = spread(histogram.values(flow=True))
    return even


def _relabelled(histogram: Any) -> Any:
    histogram = histogram.copy()
    for axis in histogram.axes:
        axis.label = axis.label.translate(str.maketrans(_MARKUP))
    return histogram
