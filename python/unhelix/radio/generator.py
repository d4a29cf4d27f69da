"""Generated air-shower pulses and background, all through `band.response`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from unhelix.errors import InputError
from unhelix.radio import band
from unhelix.radio.band import FREQUENCIES, PULSE_WINDOW, RATE, SAMPLES, Floats
from unhelix.settings import Settings, setting

#: Share of the steady background power that lies in lines.
PRESETS = {"quiet": 0.25, "urban": 0.95}
LINES = (37.5, 46.1, 58.9, 71.2)
MAX_LINES = 32
#: In MHz. It shows only in a long recording, since a trace resolves 2 MHz.
LINE_WIDTH = 0.02

SNR_RANGE = (0.1, 15.0)
SNR_SHAPE = 2.0
#: The gamma scale that leaves a median of 3 once the distribution is cut to `SNR_RANGE`.
SNR_SCALE = 1.78855

ANTENNAS_PER_SHOWER = 8
#: Half width in ns of a shower's widest Lorentzian pulse; on the Cherenkov ring it is zero.
WIDEST_PULSE = (2.0, 8.0)

TRANSIENT_SHARE = 0.01
TRANSIENT_SNR = (1.0, 100.0)
RINGING_NS = (20.0, 200.0)
BURST_NS = (40.0, 200.0)
SPARKS = (3, 6)

Rng = np.random.Generator


def log_uniform(rng: Rng, limits: tuple[float, float], size: int) -> Floats:
    low, high = np.log(limits)
    return np.exp(rng.uniform(low, high, size)).astype(np.float32)


@dataclass(frozen=True)
class Site(Settings):
    """A generated background: white noise, narrow-band lines and pulse-like transients.

    | Generated | Model |
    |---|---|
    | Filter | zero phase, half gain at 30 and 80 MHz, nothing below 28 or above 82 MHz |
    | Pulse | Lorentzian of half width 0-8 ns, any phase, peak within samples 16-112 |
    | Signal-to-noise ratio (SNR) | squared envelope peak over squared RMS; 0.1-15, median 3 |
    | Lines | 25% of the power on `quiet`, 95% on `urban`; fading; 37.5, 46.1, 58.9, 71.2 MHz |
    | Transients | in 1% of traces, SNR 1-100; ringing for 20-200 ns, or 3-6 sparks in 40-200 ns |
    | Counts | signed 12 bits, RMS 30 |
    """

    preset: str = setting("urban", "share of the power in lines", choices=tuple(PRESETS))
    transients: bool = setting(True, "put a pulse-like transient into 1% of the traces")
    #: Frequencies in MHz. With none, all the power is white.
    lines: tuple[float, ...] = LINES

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.lines) > MAX_LINES:
            raise InputError(f"lines must number at most {MAX_LINES}, got {len(self.lines)}")
        for line in self.lines:
            if not band.BAND[0] <= line <= band.BAND[1]:
                raise InputError(f"lines must be between 30 and 80 MHz, got {line:g} MHz")

    def steady(self, count: int, rng: Rng, length: int = SAMPLES) -> Floats:
        """Traces of white noise and lines, whose RMS over many traces is one."""
        noise = white_noise(count, rng, length)
        if not self.lines:
            return noise
        share, gain = PRESETS[self.preset], band.response(self.lines)
        angle = 2 * np.pi / RATE * np.outer(self.lines, np.arange(length))
        waves = np.concatenate([np.cos(angle), np.sin(angle)]) * np.tile(gain, 2)[:, None]
        waves *= np.sqrt(share / np.sum(gain**2))
        # Gaussian quadratures give each line a Rayleigh amplitude and a flat phase.
        lines = rng.standard_normal((count, len(waves)), np.float32) @ waves.astype(np.float32)
        return (1 - share) ** 0.5 * noise + lines

    def background(self, count: int, rng: Rng) -> Floats:
        """Steady traces, with the site's share of transients."""
        traces = self.steady(count, rng)
        struck = np.flatnonzero(rng.random(count) < self.transients * TRANSIENT_SHARE)
        traces[struck] += transients(len(struck), rng)
        return traces

    def recording(self, samples: int, rng: Rng) -> Floats:
        """One unbroken stretch of the background, in which the lines fade and drift in phase."""
        length = fft.next_fast_len(max(samples, 2**16), real=True)
        frequency = np.fft.rfftfreq(length, 1 / RATE).astype(np.float32)
        power = band.response(frequency) ** 2
        in_lines = np.zeros_like(power)
        for line in self.lines:
            in_lines += power * (np.abs(frequency - line) < LINE_WIDTH / 2)
        power /= power.sum()
        if self.lines:
            power += PRESETS[self.preset] * (in_lines / in_lines.sum() - power)
        draws = rng.standard_normal(2 * len(power), np.float32).view(np.complex64)
        stream = fft.irfft(draws * np.sqrt(power) * (length / 2), length)
        count = rng.binomial(length // SAMPLES, self.transients * TRANSIENT_SHARE)
        places = rng.integers(length - 2 * SAMPLES, size=(count, 1)) + np.arange(2 * SAMPLES)
        np.add.at(stream, places, transients(count, rng, 2 * SAMPLES))
        return stream[:samples]


def white_noise(count: int, rng: Rng, samples: int = SAMPLES) -> Floats:
    """Filtered white noise of unit RMS, cut from streams so that no trace is periodic."""
    per_stream = 8
    length = per_stream * samples
    gain = band.response(np.fft.rfftfreq(length, 1 / RATE))
    passed = np.flatnonzero(gain)
    spectra = np.zeros((-(-count // per_stream), len(gain)), np.complex64)
    draws = rng.standard_normal((len(spectra), 2 * len(passed)), np.float32).view(np.complex64)
    spectra[:, passed] = draws * (gain[passed] * length / (2 * np.linalg.norm(gain)))
    return fft.irfft(spectra).reshape(-1, samples)[:count]


def draw_snr(count: int, rng: Rng) -> Floats:
    """Squared envelope peak over squared background RMS: gamma, median 3, within 0.1-15."""
    low, high = special.gammainc(SNR_SHAPE, np.divide(SNR_RANGE, SNR_SCALE))
    return (SNR_SCALE * special.gammaincinv(SNR_SHAPE, rng.uniform(low, high, count))).astype("f4")


def pulse_spectra(widths: NDArray[np.floating]) -> Floats:
    """Filtered spectra of Lorentzian pulses with these half widths in ns."""
    slope = (-2e-3 * np.pi * widths[..., None]).astype(np.float32)
    return np.exp(slope * FREQUENCIES) * band.response(FREQUENCIES)


def _any_phase(rng: Rng, count: int) -> NDArray[np.complex64]:
    return band.phasor(rng.uniform(0, 2 * np.pi, (count, 1)))


def shower_pulses(count: int, rng: Rng) -> tuple[Floats, NDArray[np.int64]]:
    """Pulses with an envelope peak of one, and the number of each one's shower.

    The carrier phase is random, since it depends on the antenna and the arrival direction.
    """
    first = rng.integers(2**62)
    shower = np.arange(count) // ANTENNAS_PER_SHOWER
    widths = log_uniform(rng, WIDEST_PULSE, count)[shower] * rng.random(count)
    arrival = band.delay(rng.uniform(*PULSE_WINDOW, count)) * _any_phase(rng, count)
    return band.waveform(pulse_spectra(widths) * arrival).real, first + shower


def _ringing(count: int, rng: Rng) -> NDArray[np.complex64]:
    """A resonance inside the band that is struck once and dies away."""
    centre = rng.uniform(*band.BAND, (count, 1)).astype(np.float32)
    decay = log_uniform(rng, RINGING_NS, count)[:, None]
    return 1 / (1 + 2e-3j * np.pi * decay * (FREQUENCIES - centre))


def _bursts(count: int, rng: Rng) -> NDArray[np.complex64]:
    """A few sparks of either sign, each as short as an air-shower pulse."""
    most = SPARKS[1]
    times = rng.random((count, most))
    times[:, :2] = 0, 1
    times *= log_uniform(rng, BURST_NS, count)[:, None] * RATE / 1e3
    heights = rng.uniform(0.3, 1, (count, most)) * rng.choice([-1, 1], (count, most))
    heights *= np.arange(most) < rng.integers(SPARKS[0], most + 1, (count, 1))
    return (heights.astype(np.float32)[..., None] * band.delay(times)).sum(axis=1)


def transients(count: int, rng: Rng, length: int = SAMPLES) -> Floats:
    """Ringing and bursts in equal shares, in units of the steady background's RMS.

    They start wherever a pulse may lie, so the end of a trace cuts some short.
    """
    ringing = rng.binomial(count, 0.5)
    spectra = rng.permutation(
        np.concatenate([_ringing(ringing, rng), _bursts(count - ringing, rng)])
    )
    arrival = band.delay(rng.uniform(*PULSE_WINDOW, count)) * _any_phase(rng, count)
    peaks = np.sqrt(log_uniform(rng, TRANSIENT_SNR, count))[:, None]
    return peaks * band.waveform(spectra * band.response(FREQUENCIES) * arrival, length).real
