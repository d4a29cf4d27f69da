"""The trigger over long recordings, at a chosen rate of false triggers."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.errors import InputError
from unhelix.radio import band, polarisation, suitability
from unhelix.radio.band import PULSE_WINDOW, RATE, SAMPLES, Floats
from unhelix.radio.generator import Site
from unhelix.radio.measured import Recording
from unhelix.radio.samples import random_stream
from unhelix.radio.streams import merged
from unhelix.radio.trigger import Trigger

MAX_RATE = 100_000.0
#: Background triggers that a threshold needs at least, and those that a generated site aims for.
LEAST_TRIGGERS, WANTED_TRIGGERS = 10, 200
#: The longest background that is generated, in seconds, and the samples made at a time.
_MOST_GENERATED, _STRETCH = 11.5, 3 * 2**18
#: A pulse's time is sought this many samples beyond the step that triggered.
_TIMING_SLACK = 16


class Hit(NamedTuple):
    file: str
    #: The record's place in its file; for combined polarisations, that of the first.
    record: int
    #: From the start of the record to the peak of the denoised envelope.
    time_ns: float
    score: float


@dataclass(frozen=True)
class Scan:
    hits: list[Hit]
    #: The time scanned, in which an antenna's combined polarisations count once.
    seconds: float
    threshold: float
    #: What set the threshold, its duration, and how many triggers it gave.
    reference: str
    reference_seconds: float
    reference_hits: int
    #: The share of the recordings' duration that was not scanned: the records' ends, and all of
    #: the `empty_records`, which have no noise in the band.
    unscanned: float
    empty_records: int
    #: The polarisations that most antennas had; 1 if each record was scanned alone.
    polarisations: int = 1

    def to_csv(self) -> str:
        """The hits as a table, in which a spreadsheet takes every file's name for text."""
        text = io.StringIO()
        plain = csv.writer(text, lineterminator="\n")
        quoted = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        plain.writerow(Hit._fields)
        for name, *numbers in self.hits:
            # "./" names the same file, and starts no formula. Quotes keep any separator harmless.
            cell = name if re.match(r"[\w./]|$", name) else f"./{name}"
            (plain if re.fullmatch(r"[\w./-]*", cell) else quoted).writerow([cell, *numbers])
        return text.getvalue()

    def __str__(self) -> str:
        rate, error = (
            np.array([self.reference_hits, self.reference_hits**0.5]) / self.reference_seconds
        )
        combined = f"each antenna's {self.polarisations} polarisations were combined"
        return (
            f"{len(self.hits)} triggers in {self.seconds * 1e3:.4g} ms, above a score of "
            f"{self.threshold}\n{self.reference} gives {rate:.4g} +- {error:.2g} Hz there\n"
            f"{combined if self.polarisations > 1 else 'each record was scanned alone'}\n"
            f"{self.unscanned:.2%} of the recording was not scanned: "
            f"{PULSE_WINDOW[0] * 1e3 / RATE:g} ns at both ends of each record, and "
            f"{self.empty_records} records without noise in the band"
        )


class _Antennas:
    """Those antennas of a recording that have the same number of polarisations."""

    def __init__(self, recording: Recording, rows: NDArray[np.intp]) -> None:
        self.recording, self.rows = recording, rows
        self.polarisations = rows.shape[1]
        scanned = recording.records.shape[1] - 2 * PULSE_WINDOW[0]
        self.seconds = len(rows) * scanned / (RATE * 1e6)

    def _streams(self, trigger: Trigger) -> Iterator[tuple[ArrayLike, ArrayLike]]:
        """The records to score and their RMS, for each direction of polarisation."""
        samples, rms = self.recording.unscaled()
        if self.polarisations == 1:  # the very counts that firmware would be fed
            rows = slice(None) if len(self.rows) == len(samples) else self.rows[:, 0]
            yield samples[rows], rms[rows]
            return
        channels = self.recording.records[self.rows.T]
        some = np.stack([trigger.notched(suitability.some_windows(x)) for x in channels], axis=1)
        for weights in polarisation.directions(some):
            yield np.tensordot(weights, channels, 1), 1.0

    def scores(self, trigger: Trigger) -> Floats:
        """By (antenna, step), the score of the best direction."""
        each = (trigger.stream_scores(*stream, check=False) for stream in self._streams(trigger))
        best = next(each)
        for scores in each:
            np.maximum(best, scores, out=best)
        return best

    def hits(self, trigger: Trigger, peaks: Floats, threshold: float) -> list[Hit]:
        recording, length = self.recording, self.recording.records.shape[1]
        antennas, steps = np.nonzero(peaks > np.float64(threshold))
        step = trigger.network.step
        middles = trigger.step_starts(length)[steps] + step // 2
        starts = np.clip(middles - SAMPLES // 2, 0, length - SAMPLES)
        power = np.zeros((len(steps), SAMPLES), np.float32)
        for rows in self.rows[antennas].T:
            traces = recording.windows(1)[rows, starts]
            if trigger.network.denoiser:
                traces = trigger.denoise(traces, 1, check=False)
            power += band.envelope(traces) ** 2
        samples = starts[:, None] + np.arange(SAMPLES)
        power[np.abs(samples - middles[:, None]) > step // 2 + _TIMING_SLACK] = -1
        times = (recording.start + starts + power.argmax(axis=1)) * 1e3 / RATE
        found = recording.numbers[self.rows[antennas, 0]], times, peaks[antennas, steps]
        return [Hit(recording.name, *hit) for hit in zip(*(x.tolist() for x in found), strict=True)]


def _antennas(recordings: Sequence[Recording]) -> list[_Antennas]:
    return [_Antennas(x, rows) for x in recordings for rows in x.antennas()]


def _usual_polarisations(groups: Sequence[_Antennas]) -> int:
    return int(np.bincount([x.polarisations for x in groups], [x.seconds for x in groups]).argmax())


def antenna_scores(trigger: Trigger, recording: Recording) -> Floats:
    """Each antenna's highest score, with its polarisations combined, in the order of the file."""
    groups = _antennas([recording])
    order = np.argsort(np.concatenate([x.rows[:, 0] for x in groups]))
    return np.concatenate([x.scores(trigger).max(axis=1) for x in groups])[order]


def _generated(site: Site, polarisations: int, stretches: int, seed: int) -> Iterator[_Antennas]:
    rng, rows = random_stream(seed, "scan", site), np.arange(polarisations)
    for _ in range(stretches):
        records = np.stack([site.recording(_STRETCH, rng) for _ in rows])
        yield _Antennas(Recording(records, rows), rows[None])


class _Reference(NamedTuple):
    """The background that sets the threshold. Without `groups` it is the recording itself."""

    name: str
    seconds: float
    groups: Iterator[_Antennas] | None


def _reference(
    trigger: Trigger,
    groups: Sequence[_Antennas],
    background: Site | Sequence[Recording] | None,
    false_rate: float,
    seed: int,
) -> _Reference:
    polarisations = _usual_polarisations(groups)
    if isinstance(background, Site):
        trigger.refuse_other_lines(
            background.recording(_STRETCH, random_stream(seed, "lines"))[None]
        )
        each = (_STRETCH - 2 * PULSE_WINDOW[0]) / (RATE * 1e6)
        count = math.ceil(min(WANTED_TRIGGERS / false_rate, _MOST_GENERATED) / each)
        stretches = _generated(background, polarisations, count, seed)
        return _Reference(f"the generated {background.preset} site", count * each, stretches)
    if not background:
        return _Reference("the recording itself", sum(x.seconds for x in groups), None)
    quiet = _antennas(background)
    if (theirs := _usual_polarisations(quiet)) != polarisations:
        raise InputError(
            f"the recording has {polarisations} polarisations for each antenna and the background "
            f"has {theirs}, so their false rates differ: give files of one layout, or "
            "--polarisations 1"
        )
    for recording in background:
        trigger.refuse_other_lines(recording.records)
    return _Reference("the background", sum(x.seconds for x in quiet), iter(quiet))


def scan(
    trigger: Trigger,
    recordings: Sequence[Recording],
    false_rate: float,
    background: Site | Sequence[Recording] | None = None,
    *,
    seed: int = 0,
) -> Scan:
    """Find pulses, with the threshold at which `background` triggers `false_rate` times a second.

    By default the recordings are their own background, as showers are far rarer than any such rate.
    An antenna's polarisations are combined, and the rate is then that of the antenna.
    """
    if not 0 < false_rate <= MAX_RATE:
        raise InputError(
            f"false_rate must be above 0 and at most {MAX_RATE:g} Hz, got {false_rate:g}"
        )
    groups, step = _antennas(recordings), trigger.network.step
    name, seconds, others = _reference(trigger, groups, background, false_rate, seed)
    if false_rate * seconds < LEAST_TRIGGERS:
        raise InputError(
            f"{false_rate:g} Hz needs {LEAST_TRIGGERS / false_rate:.3g} s of background to set the "
            f"threshold, and {name} has {seconds:.3g} s: raise --false-rate, or take the threshold "
            "from a longer --background or from a --preset"
        )
    for recording in recordings:
        trigger.refuse_other_lines(recording.records)
    found = [merged(group.scores(trigger), step) for group in groups]
    reference = (merged(x.scores(trigger), step) for x in others) if others else found
    peaks = np.concatenate([x[x > -np.inf] for x in reference])
    rank = len(peaks) - 1 - int(false_rate * seconds)
    threshold = float(np.partition(peaks, rank)[rank])
    hits = [
        hit
        for group, own in zip(groups, found, strict=True)
        for hit in group.hits(trigger, own, threshold)
    ]
    recorded = sum((len(x.records) + x.empty) * x.records.shape[1] for x in recordings)
    unscanned = 1 - sum(x.seconds * x.polarisations for x in groups) * RATE * 1e6 / recorded
    return Scan(
        hits,
        sum(x.seconds for x in groups),
        threshold,
        name,
        seconds,
        int(np.sum(peaks > threshold)),
        unscanned,
        sum(x.empty for x in recordings),
        _usual_polarisations(groups),
    )
