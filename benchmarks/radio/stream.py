"""The trigger on an unbroken stream, beside a matched filter that also sees the whole stream."""

import numpy as np
from scipy import ndimage, signal

from unhelix.radio import Site, band, generator, notch, simulate
from unhelix.radio.batches import record_covariance
from unhelix.radio.streams import merged

#: A false rate is counted in triggers for every 128 samples, as for lone traces.
RATES = (1e-2, 1e-3, 1e-4)
HEIGHTS = (3, 4, 5, 7, 10, 14, 20, 28, 40)
VETO_HEIGHTS = (3.2, 3.6, 4.0, 4.5, 5.0, np.inf)
STEP, SPACING, STRETCH = 8, 1024, 2**22


class StreamMatchedFilter:
    """The envelope behind a whitening filter of 255 taps, vetoed by any second pulse nearby."""

    def __init__(self, site):
        sample = simulate(site, 40_000, 100, split="train")
        self.taps = notch.design(record_covariance(sample), 255, drift=0).taps
        steady = site.steady(2000, np.random.default_rng(0), band.RECORD)
        self.sigma = np.std(signal.oaconvolve(steady, self.taps[None], "valid", axes=1))
        pulse = band.waveform(
            generator.pulse_spectra(np.array(1.5)) * band.delay(np.array(128.0)), 256
        )
        self.shape = np.convolve(pulse, self.taps, "same")[128 - 56 : 128 + 57]

    def scores(self, counts):
        """One array of scores by step for each of `VETO_HEIGHTS`."""
        analytic = signal.hilbert(signal.oaconvolve(counts / np.float32(30), self.taps, "same"))
        height = np.abs(analytic) / self.sigma
        peaks = np.flatnonzero((height > 2.5) & (height == ndimage.maximum_filter1d(height, 113)))
        peaks = peaks[(peaks > 256) & (peaks < len(counts) - 256)]
        around = analytic[peaks[:, None] + np.arange(-56, 57)]
        # The fit also moves the template by a fraction of a sample, and changes its width.
        basis = np.linalg.qr(np.stack([self.shape, np.gradient(self.shape)], axis=1)).Q
        second = np.abs(around - around @ basis.conj() @ basis.T).max(axis=1) / self.sigma
        scores = np.full((len(VETO_HEIGHTS), len(counts) // STEP), -np.inf, np.float32)
        for row, veto in zip(scores, VETO_HEIGHTS, strict=True):
            row[peaks // STEP] = height[peaks] / np.sqrt(1 + (second / veto) ** 14)
        return scores


def with_pulses(noise, heights, rng):
    """The stream with a pulse of each height, and the step in which each one peaks."""
    pulses = generator.shower_pulses(len(heights), rng)[0] * heights[:, None]
    rows = noise[: SPACING * len(heights)].reshape(-1, SPACING).copy()
    rows[:, 448:576] += pulses
    peaks = SPACING * np.arange(len(rows)) + 448 + band.envelope(pulses).argmax(axis=1)
    return band.digitise(30 * rows.ravel()), peaks // STEP


def stream(trigger, args):
    site, rng = Site(), np.random.default_rng(args.seed)
    peer = StreamMatchedFilter(site)

    def peaks(counts):
        ours = trigger.stream_scores(counts, 30, check=False)
        return merged(np.vstack([ours, peer.scores(counts)]), STEP)

    def found(heights):
        counts, steps = with_pulses(site.recording(STRETCH, rng), heights, rng)
        return peaks(counts)[:, steps[:, None] + np.arange(-2, 3)].max(axis=2)

    stretches, most = -(-args.traces * 128 // STRETCH), int(RATES[0] * STRETCH / 128 * 3)
    noise = np.hstack(
        [
            np.partition(peaks(band.digitise(30 * site.recording(STRETCH, rng))), -most)[:, -most:]
            for _ in range(stretches)
        ]
    )
    count = STRETCH // SPACING
    usual = np.hstack([found(np.sqrt(generator.draw_snr(count, rng))) for _ in range(6)])
    bright = np.stack([found(np.full(count // 2, float(height))) for height in HEIGHTS], axis=1)
    print(f"{stretches * STRETCH / band.RATE / 1e3:.0f} ms of the urban site, with transients")
    for rate in RATES:
        thresholds = np.sort(noise)[:, -1 - int(rate * stretches * STRETCH / 128), None]
        kept = np.mean(usual > thresholds, axis=1)
        worst = np.mean(bright > thresholds[..., None], axis=2).min(axis=1)
        best = 1 + kept[1:].argmax()
        print(
            f"at {rate:g} ({rate * band.RATE * 1e6 / 128:,.0f} Hz): hybrid {kept[0]:.1%}, and "
            f"{worst[0]:.1%} at worst from 3 to 40 RMS; best matched filter {kept[best]:.1%} and "
            f"{worst[best]:.1%}, with a veto at {VETO_HEIGHTS[best - 1]}"
        )
