"""What `unhelix find` measures of the beam and the alignment, and how it says so."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from unhelix.detectors import Detector
from unhelix.detectors.labelled_hits import INFERRED
from unhelix.errors import InputError
from unhelix.io.hits import HitFiles
from unhelix.seeding.conditions import MEASURABLE, SAMPLE_EVENTS, Conditions, measure_events
from unhelix.seeding.points import Hits, event_hits
from unhelix.seeding.settings import SeederSettings


def measure(
    hits: HitFiles, detector: Detector, settings: SeederSettings, stated: Collection[str]
) -> Conditions:
    """The conditions in the first events. A setting that is not the default counts as stated."""
    given = dataclasses.asdict(settings)
    for name in MEASURABLE:
        if name not in stated and given[name] == getattr(SeederSettings, name):
            del given[name]
    return measure_events(detector, _sound_events(hits), given)


def _sound_events(hits: HitFiles) -> Iterator[Hits]:
    # A faulty event is left to the search, which names it, and keeps the work done before it.
    with contextlib.suppress(InputError):
        for event in hits.read(range(min(len(hits), SAMPLE_EVENTS)), labels=False, truth=False):
            points = event_hits(event.x, event.y, event.z, event.measurements)
            if np.isfinite(points[:3]).all():
                yield points


def record(conditions: Conditions) -> dict[str, Any]:
    """The measurements, for the output's provenance and the summary."""
    return {k: v for k, v in dataclasses.asdict(conditions).items() if k != "settings"}


def describe(summary: Mapping[str, Any]) -> dict[str, str]:
    """Lines for the terminal and the report: what was measured, and what the search used."""
    found, used = summary["measured"], summary["seeder"]
    # Where the resolutions are guesses, an extra spread does not show that anything has moved.
    guessed = summary["detector"] == INFERRED
    spread = "spread beyond the guessed resolution" if guessed else "misalignment"
    if found["refusal"]:
        lines = {
            "beam measured": f"not measured: {found['refusal']}",
            "conditions applied": "none, so the search used your settings and the defaults",
        }
    else:
        place = "x = {beam_x:.3f}, y = {beam_y:.3f}, z = {beam_z:.1f} mm"
        lines = {
            "beam measured": (place + ", {beam_length:.1f} mm long (one sigma)").format(**found),
            spread if guessed else f"{spread} measured": _spreads(found["alignment"]),
        }
    region = "x = {beam_x:g}, y = {beam_y:g}, z = {beam_z:g} +- {max_z0:g} mm".format(**used)
    lines["search used"] = f"{region}, {spread} {_spreads(used['alignment'])}"
    if used["beam_x"] or used["beam_y"]:
        lines["d0 refers to"] = "that beam line, and not the z axis"
    return lines


def _spreads(alignment: Any) -> str:
    each = np.ravel(alignment)
    if not each.any():
        return "none"
    low, high = each[each > 0].min(), each.max()
    where = f" on {np.count_nonzero(each)} of {len(each)} layers" * (len(each) > 1)
    return f"{low:g} to " * int(low < high) + f"{high:g} mm{where}"
