"""Labelled sets of traces: pulses injected into a generated or a measured background."""

import dataclasses
import zipfile
import zlib
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.radio import band, generator, notch
from unhelix.radio.band import RECORD, SAMPLES, Counts, Floats
from unhelix.radio.baselines import MatchedFilter
from unhelix.radio.generator import Rng, Site
from unhelix.radio.measured import MeasuredNoise
from unhelix.storage.modelfile import stamp
from unhelix.storage.output import PathLike, staged_file

KIND, VERSION = "radio sample", 2
SPLITS = ("train", "validation", "test")
#: Every sample's background is scaled to this RMS in ADC counts.
NOISE_RMS = 30.0
MAX_TRACES = 30_000_000
_BLOCK = 8192
#: A training set has one unbroken record for this many background traces.
_TRACES_PER_RECORD = 4
#: A trace is continued from this many of its samples, where there are no unbroken records.
_MEMORY = 96

#: Where background comes from, in units of its RMS.
Source = Site | MeasuredNoise


class Showers(Protocol):
    def __call__(self, count: int, rng: Rng) -> tuple[Floats, NDArray[np.int64]]:
        """Pulses with an envelope peak of one, and the number of each one's shower."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The paper's three classes in ADC counts: `background`, `signal` and the pure `pulses`."""

    background: Counts
    signal: Counts
    pulses: NDArray[np.float16]
    snr: Floats
    shower: NDArray[np.int64]
    #: Of the steady background, for the whitening filters.
    covariance: NDArray[np.float64]
    #: Of each background trace: one, except where a training set favours the hard ones.
    weights: Floats
    split: str = "test"
    noise_rms: float = NOISE_RMS
    #: Unbroken background of `RECORD` samples each, to train the stream on, and their weights.
    records: Counts = field(default_factory=lambda: np.empty((0, RECORD), np.int16))
    record_weights: Floats = field(default_factory=lambda: np.empty(0, np.float32))

    def __post_init__(self) -> None:
        quiet, loud = len(self.background), len(self.signal)
        shapes = {"background": (quiet, SAMPLES), "weights": (quiet,), "covariance": (SAMPLES,) * 2}
        shapes |= dict.fromkeys(("signal", "pulses"), (loud, SAMPLES))
        for name, shape in (shapes | dict.fromkeys(("snr", "shower"), (loud,))).items():
            if getattr(self, name).shape != shape or not shape[0]:
                found = getattr(self, name).shape
                raise InputError(f"{name} must have shape {shape} and not be empty, got {found}")
        if self.records.shape != (*self.record_weights.shape, RECORD):
            raise InputError(
                f"records must have {RECORD} samples and one weight each, got {self.records.shape}"
            )

    def with_records(self, rng: Rng) -> "Sample":
        """This sample; if it has no records, its traces are continued with Gaussian noise."""
        if len(self.records):
            return self
        joint = notch.stationary(self.covariance, _MEMORY + 1) + np.eye(_MEMORY + 1) / 12
        predictor = np.linalg.solve(joint[:-1, :-1], joint[:-1, -1])
        spread = np.sqrt(joint[-1, -1] - predictor @ joint[:-1, -1])
        rows = rng.permutation(len(self.background))[: -(-len(self.weights) // _TRACES_PER_RECORD)]
        records, first = spread * rng.standard_normal((RECORD, len(rows))), (RECORD - SAMPLES) // 2
        records[first : first + SAMPLES] = self.background[rows].T
        for view in (records, records[::-1]):
            for time in range(first + SAMPLES, RECORD):
                view[time] += predictor @ view[time - _MEMORY : time]
        counts = np.ascontiguousarray(band.digitise(records.T))
        return dataclasses.replace(self, records=counts, record_weights=self.weights[rows])

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a `.npz` file."""
        with staged_file(path, overwrite=overwrite) as scratch, scratch.open("wb") as file:
            np.savez(file, **stamp(KIND, VERSION), **vars(self))

    @classmethod
    def load(cls, path: PathLike) -> "Sample":
        try:
            with np.load(path) as file:
                version = file["version"]
                names = [x.name for x in dataclasses.fields(cls)]
                stored = [x for x in names if version > 1 or not x.startswith("record")]
                fields = {name: file[name][()] for name in stored}
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is not from `unhelix radio simulate`: {error}") from None
        if version > VERSION:
            raise InputError(f"{path} has format version {version}: upgrade unhelix")
        return cls(**fields)


def random_stream(seed: int, *names: object) -> Rng:
    """Random numbers that are independent for each seed and each purpose."""
    if seed < 0:
        raise InputError(f"seed must not be negative, got {seed}")
    return np.random.default_rng([seed, *(zlib.crc32(str(name).encode()) for name in names)])


def _blocks(count: int) -> list[slice]:
    return [slice(start, min(start + _BLOCK, count)) for start in range(0, count, _BLOCK)]


def _covariance(source: Source, rng: Rng) -> NDArray[np.float64]:
    noise = band.digitise(NOISE_RMS * source.steady(50_000, rng)).astype(np.float64)
    return noise.T @ noise / len(noise)


def _hard_background(
    source: Source, shape: tuple[int, int], matched: MatchedFilter, clear: bool, rng: Rng
) -> tuple[Floats, Floats]:
    """Background in which what looks like a pulse is frequent, and weights that undo this."""
    (count, length), first = shape, (shape[1] - SAMPLES) // 2
    struck = count // (2 if clear else 5) if isinstance(source, Site) and source.transients else 0
    draw = source.steady if isinstance(source, Site) else source.varied
    pool = draw((count - struck) * (8 if clear else 3), rng, length)
    scores = matched.score(NOISE_RMS * pool[:, first : first + SAMPLES])
    odds = np.exp(np.minimum(scores**2 / 2.5, 7), dtype=np.float64) ** (1 if clear else 0.6)
    odds = (odds / odds.mean() + 0.3) / 1.3
    chosen = rng.choice(len(pool), count - struck, p=odds / len(pool))
    transients, span = source.steady(struck, rng, length), min(length, 2 * SAMPLES)
    transients[:, first : first + span] += generator.transients(struck, rng, span)
    share = generator.TRANSIENT_SHARE * count / max(struck, 1)
    weights = [count / len(chosen) / odds[chosen], np.full(struck, share)]
    # In random order, so that any part of them is a fair sample.
    order = rng.permutation(count)
    return np.concatenate([pool[chosen], transients])[order], np.concatenate(weights, dtype="f4")[
        order
    ]


def stands_clear(signal: Counts, matched: MatchedFilter) -> bool:
    """Whether most pulses stand well above the whitened noise, as they do under strong lines."""
    return bool(np.median(matched.score(signal[:2000])) > 5)


def simulate(
    source: Source,
    background: int | Floats,
    signal: int,
    *,
    showers: Showers = generator.shower_pulses,
    split: str = "test",
    seed: int = 0,
    whiten_on: Source | None = None,
) -> Sample:
    """Draw `signal` traces with a pulse, and `background` traces without (or take those given).

    The splits draw independent noise and showers. For training and validation the background is
    weighted, and unbroken records are added. The sample's covariance, on which a matched filter is
    whitened, is that of `whiten_on`, or else of other traces from `source`.
    """
    if split not in SPLITS:
        raise InputError(f"split must be one of {', '.join(SPLITS)}, got {split!r}")
    quiet = len(background) if isinstance(background, np.ndarray) else background
    if not (1 <= quiet <= MAX_TRACES and 1 <= signal <= MAX_TRACES):
        raise InputError(
            f"a sample must have 1 to {MAX_TRACES:,} traces of each class, "
            f"got {quiet} of background and {signal} of signal"
        )
    rng = random_stream(seed, split, source)
    unbroken = split != "test" and (isinstance(source, Site) or source.longest >= RECORD)
    records = -(-quiet // _TRACES_PER_RECORD) if unbroken else 0
    sample = Sample(
        background=np.empty((quiet, SAMPLES), np.int16),
        signal=np.empty((signal, SAMPLES), np.int16),
        pulses=np.empty((signal, SAMPLES), np.float16),
        snr=generator.draw_snr(signal, rng),
        shower=np.empty(signal, np.int64),
        covariance=_covariance(whiten_on or source, rng),
        weights=np.ones(quiet, np.float32),
        split=split,
        records=np.empty((records, RECORD), np.int16),
        record_weights=np.empty(records, np.float32),
    )
    for block in _blocks(signal):
        pulses, sample.shower[block] = showers(block.stop - block.start, rng)
        pulses = (NOISE_RMS * np.sqrt(sample.snr[block, None]) * pulses).astype(np.float32)
        sample.pulses[block] = pulses
        sample.signal[block] = band.digitise(
            NOISE_RMS * source.background(len(pulses), rng) + pulses
        )
    matched = MatchedFilter(sample.covariance, widths=[1.5])
    clear = stands_clear(sample.signal, matched)
    for block in _blocks(quiet):
        count = block.stop - block.start
        if isinstance(background, np.ndarray):
            traces = background[block]
        elif split == "test":
            traces = source.background(count, rng)
        else:
            shape = count, SAMPLES
            traces, sample.weights[block] = _hard_background(source, shape, matched, clear, rng)
        sample.background[block] = band.digitise(NOISE_RMS * traces)
    for block in _blocks(records):
        shape = block.stop - block.start, RECORD
        traces, sample.record_weights[block] = _hard_background(source, shape, matched, clear, rng)
        sample.records[block] = band.digitise(NOISE_RMS * traces)
    return sample
