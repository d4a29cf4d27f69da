"""Users' noise and pulses, once they have passed the receiver's filter and sampling rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy import fft, linalg, signal

from unhelix.errors import InputError
from unhelix.radio import band, polarisation, suitability
from unhelix.radio.band import FREQUENCIES, PULSE_WINDOW, RATE, SAMPLES, Floats
from unhelix.radio.generator import Rng

RATES = (2 * band.BAND[1] + band.FLANK, 100_000.0)
#: A record is predicted this many samples beyond each end, from as many within, before it is
#: filtered. Its lines then go on, where a sudden end would make them ring like a pulse.
_PREDICTED = 64
#: With less of its power in the band than this, a record or a pulse has none there.
LEAST_IN_BAND = 1e-3
#: A record or a polarisation below this share of its companions' amplitude is empty.
FAINT = 0.01
#: A channel is stuck if its value changes in fewer of its 4 ns steps than this.
_STUCK = 0.1
#: A record this long has its own RMS; shorter ones share that of their array.
OWN_RMS = 512
#: Noise with less of its power outside the band than this has been filtered already.
_LEAK = 0.003
#: Noise of fewer traces than this is scarce. Up to this share of a training set is then made of
#: sums, each of so many terms.
_PLENTY, _MOST_SUMMED, _TERMS = 20_000, 0.9, 3
_MARGIN, _STRETCH = 256, 32_768


def check_rate(rate: float) -> float:
    if not RATES[0] <= rate <= RATES[1]:
        raise InputError(
            f"rate must be between {RATES[0]:g} and {RATES[1]:g} MHz, got {rate:g} MHz"
        )
    return rate


def _is_filtered(records: Floats) -> bool:
    start = records[:256, :4096]
    power = np.mean(np.abs(fft.rfft(start * np.hanning(start.shape[1]))) ** 2, axis=0)
    outside = band.is_outside(np.fft.rfftfreq(start.shape[1], 1 / RATE))
    return bool(power[outside].sum() < _LEAK * power.sum())


def _middle(records: Floats, rate: float) -> Floats:
    """Up to 16 microseconds of each record."""
    cut = max(records.shape[1] - round(4096 * rate / RATE), 0) // 2
    return records[:, cut : records.shape[1] - cut]


def _is_alive(records: Floats, rate: float) -> NDArray[np.bool_]:
    """Whether each record has noise in the band. Scaling up any other would make pulses of dust."""
    middle = _middle(records, rate)
    taper = signal.windows.blackmanharris(middle.shape[1]).astype(np.float32)
    gain = band.response(np.fft.rfftfreq(len(taper), 1 / rate)) ** 2
    inside, alive = np.empty(len(records)), np.empty(len(records), bool)
    for first in range(0, len(records), step := max(2**20 // len(taper), 1)):
        block, rows = middle[first : first + step], slice(first, first + step)
        power = np.abs(fft.rfft(block * taper)).astype(np.float64) ** 2
        inside[rows] = power @ gain
        moving = np.mean(np.diff(block) != 0, axis=1) > _STUCK * RATE / rate
        alive[rows] = moving & (inside[rows] > LEAST_IN_BAND * power.sum(axis=1))
    if alive.any():
        alive &= inside > FAINT**2 * np.quantile(inside[alive], 0.75, method="higher")
    return alive


def _continuations(records: Floats, rate: float) -> tuple[Floats, Floats]:
    """What linear prediction expects before and after each record; both lead away from it."""
    some = _middle(records, rate)[:: -(-len(records) // 256)].astype(np.float64)
    count = round(_PREDICTED * rate / RATE)
    order = min(count, some.shape[1] // 4, 1024)
    some *= np.hanning(some.shape[1]) / some.std(axis=1, keepdims=True)
    lags = fft.irfft(np.mean(np.abs(fft.rfft(some, 2 * some.shape[1])) ** 2, axis=0))
    lags[0] *= 1 + 1e-6  # keeps the equations sound where the spectrum is empty
    weights = linalg.solve_toeplitz(lags[:order], lags[1 : order + 1])[::-1]
    # Each further sample as a combination of the last `order` known ones.
    chain = np.eye(order + count, order)
    for i in range(count):
        chain[order + i] = weights @ chain[i : order + i]
    predictor = chain[order:].T.astype(np.float32)
    return records[:, order - 1 :: -1] @ predictor, records[:, -order:] @ predictor


def _receive(records: Floats, rate: float) -> Floats:
    """Filter and resample in one, stretch by stretch. A unit is `down` samples in, `up` out."""
    up, down = Fraction(RATE / rate).limit_denominator(2000).as_integer_ratio()
    length = records.shape[1] * up // down
    units, margin = -(-length // up), -(-_MARGIN // up)
    span = fft.next_fast_len(min(units, -(-_STRETCH // up)) + 2 * margin, real=True)
    step = span - 2 * margin
    gain = band.response(np.fft.rfftfreq(span * down, 1 / rate)) * (up / down)
    result = np.empty((len(records), length), np.float32)
    earlier, later = _continuations(records, rate)
    for unit in range(0, units, step):
        before = min(unit, margin)
        known = records[:, (unit - before) * down : (unit + step + margin) * down]
        stretch = np.zeros((len(records), span * down), np.float32)
        stretch[:, : known.shape[1]] = known
        if (unit + step + margin) * down > records.shape[1]:
            room = stretch[:, known.shape[1] :][:, : later.shape[1]]
            room[:] = later[:, : room.shape[1]]
        if unit == 0:  # the transform is circular
            stretch[:, -earlier.shape[1] :] += earlier[:, ::-1]
        received = fft.irfft(fft.rfft(stretch) * gain, span * up)[:, before * up :]
        target = result[:, unit * up : (unit + step) * up]
        target[:] = received[:, : target.shape[1]]
    return result


def _rms(records: Floats, stated: float | None) -> NDArray[np.float64]:
    power = np.einsum("ij,ij->i", records, records, dtype=np.float64) / records.shape[1]
    if stated is None:
        return np.sqrt(power if records.shape[1] >= OWN_RMS else np.full_like(power, power.mean()))
    if not 0 < stated < np.inf:
        raise InputError(f"noise_rms must be positive, got {stated:g}")
    suitability.refuse_other_rms(records, stated)
    return np.full_like(power, stated)


@dataclass(frozen=True, eq=False)
class Recording:
    """Records of one length, band-limited, at 250 MHz and in units of their RMS.

    Each record is continued by linear prediction, so that its ends do not ring. Records of 2 µs or
    more are each scaled to their own RMS, shorter ones together. Left out are stuck channels,
    records with under 0.1% of their power in the band, and channels below 1% of their companions.
    """

    records: Floats
    #: Each record's place in its file.
    numbers: NDArray[np.int64]
    #: Samples dropped from the start of each record.
    start: int = 0
    name: str = ""
    #: Records of the file that were left out, as flat or without noise in the band.
    empty: int = 0
    #: Records with the same entry are the polarisations of one antenna.
    entries: NDArray[np.int64] | None = None
    #: If the samples needed no filtering, they as they came, and the RMS of each record.
    counts: tuple[NDArray[Any], NDArray[np.float64]] | None = None

    @classmethod
    def from_array(
        cls, values: ArrayLike, rate: float = RATE, name: str = "", noise_rms: float | None = None
    ) -> "Recording":
        """Filter, resample and scale records. Those without noise in the band are left out.

        Args:
            values: records along the last axis, in any unit and on any pedestal. With three or
                more axes, two or three records along the last but one are polarisations.
            rate: their sampling rate, in MHz.
            name: what a scan calls them.
            noise_rms: the background's RMS within the band, if it is not to be measured.

        Returns:
            The recording, whose `windows(128)` can be scored with a `noise_rms` of 1.
        """
        records = np.atleast_2d(np.asarray(values))
        if records.shape[-1] * RATE < SAMPLES * check_rate(rate) or not records.size:
            raise InputError(
                f"records must last at least {SAMPLES / RATE * 1e3:g} ns along the last axis, "
                f"got shape {np.shape(values)} at {rate:g} MHz"
            )
        channels = records.shape[-2] if records.ndim > 2 else 1
        counts = records = records.reshape(-1, records.shape[-1])
        if not (finite := np.isfinite(records).all(axis=1)).all():
            raise InputError(f"record {finite.argmin()} is not finite")
        # The first sample goes before the digits do, in case the pedestal is high.
        exact = np.result_type(records.dtype, np.float32)
        records = np.subtract(records, records[:, :1], dtype=exact).astype(np.float32, copy=False)
        if not records.any():
            raise InputError("every record is flat")
        records -= records.mean(axis=1, keepdims=True)
        if not (alive := _is_alive(records, rate)).any():
            raise InputError(
                f"no record has noise between 30 and 80 MHz, if it is sampled at {rate:g} MHz"
            )
        if not alive.all():
            counts, records = counts[alive], records[alive]
        if not (untouched := rate == RATE and _is_filtered(records)):
            records = _receive(records, rate)
        rms = _rms(records, noise_rms)
        np.divide(records, rms[:, None], out=records)
        numbers, original = np.flatnonzero(alive), (counts, rms) if untouched else None
        return cls(records, numbers, 0, name, int(np.sum(~alive)), numbers // channels, original)

    def unscaled(self) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """The records and their RMS, in the ADC's own counts where they needed no filtering."""
        return self.counts or (self.records, np.ones(len(self.records)))

    def antennas(self) -> list[NDArray[np.intp]]:
        """Tables with a row for each antenna, which lists the records of its polarisations."""
        return polarisation.antennas(self.numbers if self.entries is None else self.entries)

    def windows(self, step: int) -> Floats:
        """A view of shape (records, windows, 128)."""
        return sliding_window_view(self.records, SAMPLES, axis=1)[:, ::step]

    def part(self, low: float, high: float) -> "Recording":
        """A share of the records, or of each one's duration if they are few and long."""
        count, length = self.records.shape
        if count * SAMPLES >= length:
            rows = slice(round(low * count), round(high * count))
            return Recording(self.records[rows], self.numbers[rows], self.start, self.name)
        first, last = round(low * length), round(high * length)
        return Recording(self.records[:, first:last], self.numbers, self.start + first, self.name)


class MeasuredNoise:
    """A source of background that cuts traces from recordings, anywhere and with either sign."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self._recordings = [
            x for x in recordings if len(x.records) and x.records.shape[1] >= SAMPLES
        ]
        if not self._recordings:
            raise InputError("the background is too short to give each set a trace")

    def __str__(self) -> str:
        return "measured noise"

    @property
    def longest(self) -> int:
        return max(x.records.shape[1] for x in self._recordings)

    def steady(self, count: int, rng: Rng, length: int = SAMPLES) -> Floats:
        recordings = [x for x in self._recordings if x.records.shape[1] >= length]
        sizes = np.array([recording.records.size for recording in recordings])
        chosen = rng.choice(len(sizes), count, p=sizes / sizes.sum())
        traces = np.empty((count, length), np.float32)
        for i in np.unique(chosen):
            windows = sliding_window_view(recordings[i].records, length, axis=1)
            rows, starts = rng.integers(windows.shape[:2], size=(np.sum(chosen == i), 2)).T
            traces[chosen == i] = windows[rows, starts]
        return traces * rng.choice(np.array([-1, 1], np.float32), (count, 1))

    # Measured transients carry no label.
    background = steady

    def varied(self, count: int, rng: Rng, length: int) -> Floats:
        """Traces to train on. If the noise is scarce, most are sums of several stretches of it.

        A sum has the same spectrum, and cannot be learnt by heart. The rest keep the transients.
        """
        traces = self.steady(count, rng, length)
        available = sum(x.records.size for x in self._recordings) / SAMPLES
        summed = rng.random(count) < _MOST_SUMMED * (1 - available / _PLENTY)
        for _ in range(_TERMS - 1):
            traces[summed] += self.steady(int(summed.sum()), rng, length)
        traces[summed] /= np.sqrt(_TERMS)
        return traces

    def disjoint(self) -> Floats:
        """All the traces that share no sample."""
        return np.concatenate([x.windows(SAMPLES).reshape(-1, SAMPLES) for x in self._recordings])


def pulse_spectra(values: ArrayLike, rate: float) -> NDArray[np.complex64]:
    """Filtered spectra of the pulses along the last axis, moved so that each peaks at time zero.

    They are in units of the largest sample of all, and zero for a pulse without power in the band.
    """
    pulses = np.atleast_2d(np.asarray(values, np.float64))
    if not pulses.size or not np.isfinite(pulses).all():
        raise InputError("pulses must be finite and not empty")
    pulses = pulses.reshape(-1, pulses.shape[-1])
    pulses = pulses / (np.abs(pulses).max() or 1)
    # A trace's length to either side of the largest sample is all that can show in a trace.
    width = min(int(2 * SAMPLES * check_rate(rate) / RATE), pulses.shape[1])
    first = np.clip(np.abs(pulses).argmax(axis=1) - width // 2, 0, pulses.shape[1] - width)
    kept = sliding_window_view(pulses, width, axis=1)[np.arange(len(pulses)), first]
    kept = kept - np.median(kept, axis=1, keepdims=True)  # a pedestal's ends would ring
    spectra = kept.astype(np.float32) @ band.delay(np.arange(width) * RATE / rate)
    spectra *= band.response(FREQUENCIES)
    # Judged by a tapered copy, since the cut ends of a wave outside the band ring within it.
    tapered = kept * signal.windows.tukey(width, 0.25)
    power = np.abs(fft.rfft(tapered, 2 * width)) ** 2
    inside = power @ band.response(np.fft.rfftfreq(2 * width, 1 / rate)) ** 2
    spectra[inside < LEAST_IN_BAND * min(1, 1000 / rate) * power.sum(axis=1)] = 0
    return spectra * band.delay(-np.abs(fft.ifft(spectra, 2 * SAMPLES)).argmax(axis=1))


@dataclass(frozen=True, eq=False)
class Pulses:
    """Simulated pulses, as `pulse_spectra`, and the number of each one's shower."""

    spectra: NDArray[np.complex64]
    shower: NDArray[np.int64]

    def __call__(self, count: int, rng: Rng) -> tuple[Floats, NDArray[np.int64]]:
        """Draw pulses, with an envelope peak of one anywhere in `PULSE_WINDOW`."""
        chosen = rng.integers(len(self.spectra), size=count)
        arrival = band.delay(rng.uniform(*PULSE_WINDOW, count))
        return band.waveform(self.spectra[chosen] * arrival).real, self.shower[chosen]

    def of(self, showers: ArrayLike) -> "Pulses":
        kept = np.isin(self.shower, showers)
        return Pulses(self.spectra[kept], self.shower[kept])
