"""Measure from the hits alone what the seeder was not told: the beam spot and the alignment."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unhelix.detectors.model import Detector
from unhelix.seeding import beam_spot
from unhelix.seeding.alignment import extra_spread
from unhelix.seeding.candidates import Candidates
from unhelix.seeding.points import Hits, Measurements, each_event, event_hits
from unhelix.seeding.seeder import Seeder
from unhelix.seeding.settings import MAX_ALIGNMENT, SeederSettings
from unhelix.species import PION_MASS

#: The settings that can be measured.
MEASURABLE = ("beam_x", "beam_y", "beam_z", "max_z0", "alignment")
#: The sample ends with the event that reaches either.
SAMPLE_EVENTS, SAMPLE_HITS = 100, 300_000
#: The first search allows for so much, in mm: d0, z0 and misalignment.
WIDE_D0, WIDE_Z0, WIDE_SPREAD = 6.0, 400.0, 0.12
#: The search is repeated about what it has measured, up to this many times in all.
SEARCHES = 3
#: Only tracks with this probability are measured on.
SURE = 0.9
#: Nothing is measured if turned layers give more than this share of as many such tracks.
MOST_CHANCE = 0.1
#: The stiffest tracks tell the alignment best; so many are used.
ALIGNING_TRACKS = 2000
#: The beam is moved if it is so many standard deviations off, and so many mm across or along.
SIGNIFICANT, LEAST_ACROSS, LEAST_ALONG = 4.0, 0.03, 1.0
LEAST_COLLISIONS = 8
#: The beam region reaches so many standard deviations to either side.
REGION_SIGMAS = 3.0


@dataclass(frozen=True)
class Conditions:
    """What the hits show, in mm. The beam's values are None if there is a `refusal`."""

    n_tracks: int  #: the sure tracks that were found in the sample
    beam_x: float | None = None
    beam_y: float | None = None
    beam_z: float | None = None
    beam_length: float | None = None  #: standard deviation of the collisions in z
    #: Extra spread of the hits of each of the detector's layers; 0 where none shows.
    alignment: tuple[float, ...] = ()
    #: Keywords for `Seeder`: those stated, and those that clearly differ from the default.
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    #: Why nothing was measured or applied, or None if the tracks were good enough.
    refusal: str | None = None


def measure_conditions(
    detector: Detector, x: ArrayLike, y: ArrayLike, z: ArrayLike, **stated: Any
) -> Conditions:
    """Measure the beam spot and each layer's misalignment, without truth.

    Only tracks that are surely real, and that come from one beam line, are used.

    Args:
        detector: The detector as it was meant to be built.
        x: Of each point, in mm: one event's, or an awkward array with a list for each event. The
            first events are used, up to 100 or to 300,000 points.
        y: Likewise.
        z: Likewise.
        **stated: Keywords of `Seeder`, whose values are kept whatever is measured, and the hits'
            own errors and times as `Seeder.find` takes them.

    Returns:
        The measurements. `Seeder(detector, **conditions.settings)` uses them.
    """
    own = {name: stated.pop(name) for name in Measurements.__annotations__ if name in stated}
    return measure_events(detector, each_event(x, y, z, own), stated)


def measure_events(
    detector: Detector, events: Iterable[tuple[Any, ...]], stated: dict[str, Any]
) -> Conditions:
    """`measure_conditions` on a sample of events, each x, y, z and perhaps its `Measurements`."""
    sample = _sample(events)
    search = _first_search(SeederSettings(**stated), sum(len(event.x) for event in sample))
    found = Conditions(0, alignment=(0.0,) * len(detector.layers))
    for _ in range(SEARCHES):
        found, measured = _measure(Seeder(detector, **dataclasses.asdict(search)), sample, found)
        if (better := _next_search(search, found)) == search:
            break
        search = better
    return dataclasses.replace(found, settings=measured | stated)


def _sample(events: Iterable[tuple[Any, ...]]) -> list[Hits]:
    sample, hits = [], 0
    for event in events:
        sample.append(event_hits(*event))
        hits += sample[-1].x.size
        if len(sample) == SAMPLE_EVENTS or hits >= SAMPLE_HITS:
            break
    return sample


def _first_search(settings: SeederSettings, hits: int) -> SeederSettings:
    # A small sample needs its soft tracks, and can afford them.
    min_pt = SeederSettings.min_pt
    return dataclasses.replace(
        settings,
        min_pt=min_pt if hits > SAMPLE_HITS / 10 else min(settings.min_pt, min_pt),
        displaced=False,
        method="triplets",  # the scan is slow while the beam is not known
        min_probability=SURE,
        max_d0=WIDE_D0,
        max_z0=max(settings.max_z0, WIDE_Z0),
        alignment=max(float(np.max(settings.alignment, initial=0)), WIDE_SPREAD),
    )


def _next_search(search: SeederSettings, found: Conditions) -> SeederSettings:
    """The same, unless what was found lies near the edge of what was looked for."""
    changes: dict[str, Any] = {}
    if found.beam_x is not None and found.beam_y is not None:
        x, y = np.clip([found.beam_x, found.beam_y], -100, 100)
        if np.hypot(x - search.beam_x, y - search.beam_y) > WIDE_D0:
            changes |= {"beam_x": float(x), "beam_y": float(y)}
    if found.beam_z is not None and found.beam_length is not None:
        reach = REGION_SIGMAS * found.beam_length
        if abs(found.beam_z - search.beam_z) + reach > search.max_z0:
            changes |= {"beam_z": found.beam_z, "max_z0": max(1.5 * reach, WIDE_Z0)}
    spreads = np.array(found.alignment)
    if np.median(spreads / search.alignment) > 1.2 or np.max(spreads / search.alignment) > 2.5:
        wider = np.maximum(1.5 * np.maximum(spreads, spreads.mean()), search.alignment)
        changes["alignment"] = tuple(np.minimum(wider, MAX_ALIGNMENT).tolist())
    return dataclasses.replace(search, **changes)


def _measure(
    seeder: Seeder, sample: list[Hits], before: Conditions
) -> tuple[Conditions, dict[str, Any]]:
    """What one search shows, and the settings that this calls for."""
    events = [seeder.search(*hits[:3], mass=PION_MASS, **hits.own) for hits in sample]
    count, aligned = sum(map(len, events)), (0.0,) * len(seeder.detector.layers)
    if count < beam_spot.LEAST_TRACKS:
        return Conditions(count, alignment=aligned, refusal="too few tracks are surely real"), {}
    beam, settings, prompt = _beam(seeder.settings, events)
    if not beam:
        return Conditions(count, alignment=aligned, refusal="too few prompt tracks"), {}
    spread = _alignment(seeder, sample, events, prompt, np.array(before.alignment))
    # Chance tracks feign misalignment, but do not agree on a beam line.
    if spread.any() and _chance_share(seeder, sample, events) > MOST_CHANCE:
        return Conditions(count, alignment=aligned, refusal="too many tracks may be chance"), {}
    spread = np.minimum(spread, MAX_ALIGNMENT).round(3)
    if spread.any():
        settings["alignment"] = tuple(spread.tolist())
    return Conditions(count, **beam, alignment=tuple(spread.tolist())), settings


def _chance_share(seeder: Seeder, sample: list[Hits], events: list[Candidates]) -> float:
    """The tracks that turned layers give, over those that were found."""
    by_chance = sum(len(seeder.chance(*hits[:3], mass=PION_MASS, **hits.own)) for hits in sample)
    return by_chance / sum(map(len, events))


def _joined(events: list[Candidates], name: str) -> Any:
    return np.concatenate([getattr(tracks, name) for tracks in events])


def _is_long(events: list[Candidates]) -> Any:
    """A short track is more often a fake, and tells little."""
    sizes = np.concatenate([np.diff(tracks.offsets) for tracks in events])
    return sizes >= 0.7 * np.median(sizes)


def _beam(
    search: SeederSettings, events: list[Candidates]
) -> tuple[dict[str, Any], dict[str, Any], Any]:
    """The beam spot if there is one, the settings that it calls for, and the tracks from it."""
    phi, d0, z0, eta = (_joined(events, name).astype(float) for name in ("phi", "d0", "z0", "eta"))
    error = np.sqrt(_joined(events, "covariance")[:, 0, 0], dtype=float)
    across = beam_spot.transverse(phi, d0, error, search.max_d0)
    if across is None or across.error > 0.1 * SeederSettings.max_d0:
        return {}, {}, None
    x, y = (across.offset + np.array([search.beam_x, search.beam_y])).round(3).tolist()
    # z0 is that of the closest approach to where the search took the beam to be.
    z0 += np.sinh(eta) * (across.offset @ np.array([np.cos(phi), np.sin(phi)]))
    event = np.repeat(np.arange(len(events)), list(map(len, events)))
    # Chance tracks, which spread over the whole search, are mostly short and forward.
    z_spread = _joined(events, "covariance")[:, 1, 1]
    sharp = across.prompt & _is_long(events)
    sharp = sharp if sharp.any() else across.prompt
    sharp = sharp & (z_spread <= np.median(z_spread[sharp]))
    z, length, collisions = beam_spot.longitudinal(z0[sharp], event[sharp])
    z, length = round(z, 1), round(length, 1)

    settings: dict[str, Any] = {}
    if max(SIGNIFICANT * across.error, LEAST_ACROSS) < np.hypot(x, y) < 100:
        settings |= {"beam_x": x, "beam_y": y}
    z_error = 1.25 * length / collisions**0.5
    if collisions >= LEAST_COLLISIONS and abs(z) > max(SIGNIFICANT * z_error, LEAST_ALONG):
        settings["beam_z"] = z
    # The region only ever grows: a sample does not show the rare collision that is far out.
    reach = abs(z - settings.get("beam_z", 0)) + REGION_SIGMAS * length
    if reach - 2 * REGION_SIGMAS * length / collisions**0.5 > SeederSettings.max_z0:
        settings["max_z0"] = float(round(reach + length + 1))
    return {"beam_x": x, "beam_y": y, "beam_z": z, "beam_length": length}, settings, across.prompt


def _alignment(
    seeder: Seeder,
    sample: list[Hits],
    events: list[Candidates],
    prompt: Any,
    guess: beam_spot.Numbers,
) -> beam_spot.Numbers:
    starts = np.cumsum([0, *(len(event.x) for event in sample[:-1])])
    hits = np.concatenate([t.hits + start for t, start in zip(events, starts, strict=True)])
    sizes = np.concatenate([np.diff(tracks.offsets) for tracks in events])
    merit = np.nan_to_num(_joined(events, "pt"), nan=1) * (_is_long(events) & prompt)
    chosen = merit >= max(np.sort(merit)[-ALIGNING_TRACKS:][0], 1e-9)
    offsets = np.r_[0, sizes[chosen].cumsum()]
    return extra_spread(seeder, _end_to_end(sample), offsets, hits[np.repeat(chosen, sizes)], guess)


def _end_to_end(sample: list[Hits]) -> Hits:
    """Several events as one. A column that some lack is NaN for their hits."""
    x, y, z = (np.concatenate([event[axis] for event in sample]) for axis in range(3))
    own = {
        name: np.concatenate([e.own.get(name, np.full_like(e.x, np.nan)) for e in sample])
        for name in {name for event in sample for name in event.own}
    }
    return Hits(x, y, z, own)
