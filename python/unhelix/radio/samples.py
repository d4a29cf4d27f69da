"""Labelled sets of traces: pulses injected into a generated or a measured background."""

import dataclasses
import zipfile
import zlib
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.radio import band, generator
from unhelix.radio.band import SAMPLES, Counts, Floats
from unhelix.radio.baselines import MatchedFilter
from unhelix.radio.generator import Rng, Site
from unhelix.storage.modelfile import stamp
from unhelix.storage.output import PathLike, staged_file

KIND, VERSION = "radio sample", 1
SPLITS = ("train", "validation", "test")
#: Every sample's background is scaled to this RMS in ADC counts.
NOISE_RMS = 30.0
MAX_TRACES = 30_000_000
_BLOCK = 8192

#: Training sees pulses far into saturation, lest it learn that what is bright is interference.
BRIGHT_SHARE, BRIGHT_SNR = 0.06, (15.0, 1e5)
#: Where pulses stand clear, transients count in training this many times their true share.
TRANSIENT_EMPHASIS = 4.0


class Source(Protocol):
    """Where background comes from, in units of its RMS."""

    def steady(self, count: int, rng: Rng) -> Floats: ...
    def background(self, count: int, rng: Rng) -> Floats: ...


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

    def __post_init__(self) -> None:
        quiet, loud = len(self.background), len(self.signal)
        shapes = {"background": (quiet, SAMPLES), "weights": (quiet,), "covariance": (SAMPLES,) * 2}
        shapes |= dict.fromkeys(("signal", "pulses"), (loud, SAMPLES))
        for name, shape in (shapes | dict.fromkeys(("snr", "shower"), (loud,))).items():
            if getattr(self, name).shape != shape or not shape[0]:
                found = getattr(self, name).shape
                raise InputError(f"{name} must have shape {shape} and not be empty, got {found}")

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a `.npz` file."""
        with staged_file(path, overwrite=overwrite) as scratch, scratch.open("wb") as file:
            np.savez(file, **stamp(KIND, VERSION), **vars(self))

    @classmethod
    def load(cls, path: PathLike) -> "Sample":
        try:
            with np.load(path) as file:
                version = file["version"]
                fields = {field.name: file[field.name][()] for field in dataclasses.fields(cls)}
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
    source: Source, count: int, matched: MatchedFilter, clear: bool, rng: Rng
) -> tuple[Floats, Floats]:
    """Background in which what looks like a pulse is frequent, and weights that undo this."""
    struck = count // (2 if clear else 5) if isinstance(source, Site) and source.transients else 0
    pool = source.steady((count - struck) * (8 if clear else 3), rng)
    odds = np.exp(np.minimum(matched.score(NOISE_RMS * pool) ** 2 / 2.5, 7), dtype=np.float64)
    odds **= 1 if clear else 0.6
    odds = (odds / odds.mean() + 0.3) / 1.3
    chosen = rng.choice(len(pool), count - struck, p=odds / len(pool))
    transients = source.steady(struck, rng) + generator.transients(struck, rng)
    share = (TRANSIENT_EMPHASIS if clear else 1) * generator.TRANSIENT_SHARE
    weights = [count / len(chosen) / odds[chosen], np.full(struck, share * count / max(struck, 1))]
    return np.concatenate([pool[chosen], transients]), np.concatenate(weights, dtype=np.float32)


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
) -> Sample:
    """Draw `signal` traces with a pulse, and `background` traces without (or take those given).

    The splits draw independent noise and showers. For training and validation, bright pulses
    are added and the background is weighted.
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
    sample = Sample(
        background=np.empty((quiet, SAMPLES), np.int16),
        signal=np.empty((signal, SAMPLES), np.int16),
        pulses=np.empty((signal, SAMPLES), np.float16),
        snr=generator.draw_snr(signal, rng),
        shower=np.empty(signal, np.int64),
        covariance=_covariance(source, rng),
        weights=np.ones(quiet, np.float32),
        split=split,
    )
    if split != "test":
        bright = np.flatnonzero(rng.random(signal) < BRIGHT_SHARE)
        sample.snr[bright] = generator.log_uniform(rng, BRIGHT_SNR, len(bright))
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
            traces, sample.weights[block] = _hard_background(source, count, matched, clear, rng)
        sample.background[block] = band.digitise(NOISE_RMS * traces)
    return sample
