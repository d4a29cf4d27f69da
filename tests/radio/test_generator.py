import numpy as np
import pytest
from scipy import signal

from unhelix.radio import MatchedFilter, Sample, Site, band, generator, simulate


def spectrum(traces):
    frequency, power = signal.periodogram(traces, band.RATE, "blackmanharris", detrend=False)
    return frequency, power.mean(axis=0)


@pytest.mark.parametrize(("preset", "share"), [("quiet", 0.25), ("urban", 0.95)])
def test_presets_have_their_share_of_power_in_lines(preset, share):
    stream = Site(preset, transients=False, lines=(41, 66.5)).recording(
        2**22, np.random.default_rng(1)
    )
    frequency, power = signal.periodogram(stream, band.RATE)
    near = (np.abs(frequency - 41) < 0.02) | (np.abs(frequency - 66.5) < 0.02)
    assert stream.std() == pytest.approx(1, abs=0.06)
    assert power[near].sum() / power.sum() == pytest.approx(share, abs=0.02)

    traces = Site(preset, lines=(41, 66.5)).steady(20_000, np.random.default_rng(2))
    strengths = np.linalg.eigvalsh(np.cov(traces.T))[::-1]
    assert traces.std() == pytest.approx(1, abs=0.01)
    assert (strengths[:4].sum() - 4 * strengths[20]) / 128 == pytest.approx(share, abs=0.015)


def test_nothing_gives_itself_away_outside_the_band():
    rng = np.random.default_rng(3)
    for traces in (
        Site().steady(500, rng),
        generator.shower_pulses(500, rng)[0],
        generator.transients(500, rng),
    ):
        frequency, power = spectrum(traces)
        assert power[np.abs(frequency - 55) > 35].sum() < 1e-6 * power.sum()


def test_snr_is_the_squared_envelope_peak_over_the_squared_rms():
    sample = simulate(Site("quiet", transients=False), 5000, 20_000)
    peak = np.abs(signal.hilbert(sample.pulses.astype(float))).max(axis=1)
    assert np.allclose(peak**2 / sample.background.var(), sample.snr, rtol=0.04)
    assert np.median(sample.snr) == pytest.approx(3, abs=0.06)
    assert 0.1 <= sample.snr.min() < 0.12
    assert 14 < sample.snr.max() <= 15
    assert (sample.signal - sample.pulses.astype(float)).std() == pytest.approx(30, rel=0.01)


def test_transients_can_be_switched_off():
    def spikes(site):
        return np.sum(np.abs(site.background(20_000, np.random.default_rng(4))).max(axis=1) > 6.5)

    assert spikes(Site("quiet", transients=False)) == 0
    assert 15 < spikes(Site("quiet")) < 70


def test_splits_share_no_shower_and_repeat_exactly():
    train, test, again = (simulate(Site(), 300, 300, split=x) for x in ("train", "test", "test"))
    assert not set(train.shower) & set(test.shower)
    assert len(set(test.shower)) == -(-300 // generator.ANTENNAS_PER_SHOWER)
    assert np.array_equal(test.signal, again.signal)


def test_training_weights_undo_the_choice_of_hard_background():
    site = Site(transients=False)
    hard, plain = simulate(site, 8000, 200, split="train"), simulate(site, 8000, 200)
    score = MatchedFilter(plain.covariance).score
    cut = np.quantile(score(plain.background), 0.9)
    passing = score(hard.background) > cut
    assert passing.mean() > 0.3
    assert np.mean(hard.weights * passing) == pytest.approx(0.1, abs=0.015)


def test_counts_saturate():
    assert band.digitise([1e9, 2047.6, -2049, -70_000]).tolist() == [2047, 2047, -2048, -2048]


def test_sample_survives_a_file_and_others_are_refused(tmp_path):
    sample = simulate(Site(), 20, 10)
    sample.save(tmp_path / "test.npz")
    loaded = Sample.load(tmp_path / "test.npz")
    assert all(np.array_equal(value, getattr(loaded, name)) for name, value in vars(sample).items())
    np.savez(tmp_path / "other.npz", traces=sample.signal)
    with pytest.raises(ValueError, match="is not from"):
        Sample.load(tmp_path / "other.npz")


def test_lines_outside_the_band_are_refused():
    with pytest.raises(ValueError, match="between 30 and 80 MHz, got 100"):
        Site(lines=(50, 100))
