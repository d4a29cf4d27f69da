"""What `unhelix find` can tell of its own tracks without truth, from the first events.

Turning each layer about the beam by its own angle breaks up every real track, and keeps each
layer's density of hits. The tracks that are still found then count those that come by chance.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from unhelix.detectors import Layer
from unhelix.io.event import Event
from unhelix.seeding.candidates import Candidates
from unhelix.seeding.seeder import Seeder
from unhelix.species import PION_MASS

Sample = Sequence[tuple[Event, Candidates]]

#: The sample ends with the event that reaches either of these.
SAMPLE_EVENTS, SAMPLE_HITS = 200, 150_000
#: A layer is idle if the share of its hits that lie on tracks is under this fraction of the share
#: on the good layers. Where all is well, soft and secondary hits make layers differ tenfold.
IDLE_SHARE = 0.03
#: It must have so many hits that a good layer would have given this number of them to tracks.
TELLING_HITS = 15
#: A track needs three layers, so at least so many are good wherever there are tracks.
_GOOD_LAYERS = 3
#: The width of a layer's residuals is given if it has so many hits on tracks.
_HITS_FOR_WIDTH = 10


def first_events(events: Iterable[Event]) -> Iterator[Event]:
    """As many as the checks need."""
    hits = 0
    for count, event in enumerate(events, 1):
        yield event
        if count == SAMPLE_EVENTS or (hits := hits + len(event.x)) >= SAMPLE_HITS:
            return


def check(seeder: Seeder, sample: Sample, *, residuals: bool) -> dict[str, Any]:
    """The `self_check` of the summary and of the provenance."""
    count = len(seeder.detector.layers)
    hits, on_tracks = np.zeros((2, count), np.int64)
    tracks = chance = 0
    for event, found in sample:
        points = event.x, event.y, event.z
        hits += np.bincount(seeder.layers_of(*points) + 1, minlength=count + 1)[1:]
        assert found.layers is not None
        on_tracks += np.bincount(found.layers, minlength=count)
        tracks += len(found)
        chance += len(seeder.chance(*points, mass=PION_MASS, **event.measurements))
    layers = {"hits": hits.tolist(), "hits_on_tracks": on_tracks.tolist()}
    idle = _idle(hits, on_tracks)
    return {
        "events": len(sample),
        "tracks": tracks,
        "chance_tracks": chance,
        "estimated_fake_rate": min(chance / tracks, 1.0) if tracks else None,
        "idle_layers": idle,
        "idle_layer_names": _names([seeder.detector.layers[i] for i in idle]),
        "layers": layers | (_residuals(seeder, sample) if residuals and tracks else {}),
    }


def describe(summary: Mapping[str, Any]) -> dict[str, str]:
    """Lines for the terminal and the report."""
    found = summary.get("self_check")
    if not found or not (found["tracks"] or found["chance_tracks"]):
        return {}
    scope = "" if found["events"] == summary["events"] else f" in the first {_events(found)}"
    rate = f"{found['estimated_fake_rate']:.1%}: " if found["tracks"] else ""
    counts = f"turned layers give {found['chance_tracks']:,} tracks, against {found['tracks']:,}"
    lines = {"estimated fake rate": rate + counts + scope}
    if found["idle_layers"]:
        lines["idle layers"] = (
            f"{len(found['idle_layers'])} give hardly any hits to tracks, so check their "
            f"position and resolution: {found['idle_layer_names']}"
        )
    return lines


def _events(found: Mapping[str, Any]) -> str:
    return "event" if found["events"] == 1 else f"{found['events']} events"


def _idle(hits: Any, on_tracks: Any) -> list[int]:
    # The added hits keep a layer that has only a few, all on tracks, from setting the standard.
    good = np.sort(on_tracks / (hits + TELLING_HITS))[-_GOOD_LAYERS]
    expected = good * hits
    return np.flatnonzero((expected >= TELLING_HITS) & (on_tracks < IDLE_SHARE * expected)).tolist()


def _names(layers: Sequence[Layer]) -> str:
    """Such as "barrels at r = 608, 692 mm; disc at z = -1320 mm"."""
    parts = []
    ordered = sorted(layers, key=lambda layer: (layer.shape, layer.position))
    for shape, group in groupby(ordered, key=lambda layer: layer.shape):
        places = [f"{layer.position:.0f}" for layer in group]
        noun, axis = ("disc", "z") if shape == "disc" else ("barrel", "r")
        parts.append(f"{noun}{'s' * (len(places) > 1)} at {axis} = {', '.join(places)} mm")
    return "; ".join(parts)


def _residuals(seeder: Seeder, sample: Sample) -> dict[str, list[float | None]]:
    """For each layer, the median and the width of its hits' unbiased residuals, and their pulls."""
    pairs = [seeder.residuals(e.x, e.y, e.z, found, **e.measurements) for e, found in sample]
    residual, variance = (np.concatenate(each).astype(float) for each in zip(*pairs, strict=True))
    pull = residual / np.sqrt(np.where(variance > 0, variance, np.nan))
    layer = np.concatenate([found.layers for _, found in sample])
    figures: dict[str, list[float | None]] = {}
    for index in range(len(seeder.detector.layers)):
        for column, axis in enumerate("uv"):
            rows = (layer == index) & np.isfinite(pull[:, column])
            values: tuple[float | None, ...] = (None, None, None)
            if rows.sum() >= _HITS_FOR_WIDTH:
                values = *_core(residual[rows, column]), _core(pull[rows, column])[1]
            for name, value in zip(("median", "width", "pull"), values, strict=True):
                figures.setdefault(f"{name}_{axis}", []).append(value)
    return figures


def _core(values: Any) -> tuple[float, float]:
    """The median, and half the central 68%, to four digits."""
    low, centre, high = np.percentile(values, [15.87, 50, 84.13])
    return float(f"{centre:.4g}"), float(f"{(high - low) / 2:.4g}")
