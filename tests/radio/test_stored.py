"""Models and samples in format version 1."""

import numpy as np
import pytest

from unhelix.radio import Recording, Sample, Site, Trigger, band, generator, notch, simulate
from unhelix.radio.batches import record_covariance
from unhelix.radio.scanning import scan


def test_a_window_model_gives_the_scores_that_it_gave(window_model, released, tmp_path):
    expected, trigger = np.load(released / "scores-version-1.npz"), Trigger.load(window_model)
    trigger.save(tmp_path / "again.json")
    for model in (trigger, Trigger.load(tmp_path / "again.json")):
        for name in ("hybrid", "classifier"):
            assert np.array_equal(model.using(name).score(expected["traces"], 30), expected[name])
        # Floating-point sums depend on the instruction set.
        unquantised = model.using("float").score(expected["traces"], 30)
        assert np.allclose(unquantised, expected["float"], atol=1e-4)
        assert np.array_equal(model.denoise(expected["traces"], 30), expected["denoised"])


def test_a_window_model_still_scans(window_model):
    rng = np.random.default_rng(0)
    rows = Site().recording(200 * 1000, rng).reshape(200, 1000)
    pulses = generator.shower_pulses(20, rng)[0]
    rows[::10, :128] += 3 * pulses
    places = 10_000 * np.arange(20) + band.envelope(pulses).argmax(axis=1)
    hits = scan(Trigger.load(window_model), [Recording.from_array(rows.ravel())], 40_000).hits
    times = np.array([hit.time_ns for hit in hits])
    assert np.sum(np.abs(times - 4 * places[:, None]).min(axis=1) <= 8) >= 19


def test_a_window_model_refuses_the_drift_that_it_cannot_follow(window_model):
    traces = 30 * Site(lines=np.add(Site().lines, 0.2)).steady(1000, np.random.default_rng(0))
    with pytest.raises(ValueError, match="not trained for"):
        Trigger.load(window_model).score(traces, 30)


def test_a_sample_without_records_is_continued_with_its_own_noise(tmp_path):
    sample = simulate(Site(transients=False), 4000, 100, split="train")
    fields = {name: x for name, x in vars(sample).items() if not name.startswith("record")}
    np.savez(tmp_path / "train.npz", version=1, **fields)
    continued = Sample.load(tmp_path / "train.npz").with_records(np.random.default_rng(0))
    assert {x.tobytes() for x in continued.records[:, 192:320]} <= {
        x.tobytes() for x in sample.background
    }
    noise = Site(transients=False).steady(500, np.random.default_rng(1), band.RECORD)
    passed, least = (
        np.std(noise @ notch.design(record_covariance(x), 191, 0.2).matrix(band.RECORD))
        for x in (continued, sample)
    )
    assert passed == pytest.approx(least, rel=0.03)
