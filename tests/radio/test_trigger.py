import dataclasses
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import resample

from unhelix import _core
from unhelix.radio import Site, Trigger, band, generator, simulate
from unhelix.radio.datasets import disjoint_samples
from unhelix.radio.evaluation import evaluate
from unhelix.radio.files import read_pulses, read_recordings
from unhelix.radio.network import CENTRED, TRACE, Format, Layer, Network
from unhelix.radio.trigger import SHIPPED, gain


@pytest.fixture(scope="module")
def trigger():
    return Trigger.load()


def reference(network, counts, noise_rms):
    """The documented format, evaluated in double precision."""

    def rounded(x, format):
        step, reach = 2.0**-format.fraction, 2.0**format.integer
        return np.floor(x.clip(-reach * format.signed, reach - step) / step + 0.5) * step

    def apply(layers, x):
        for layer in layers:
            taps = len(layer.kernel)
            x = np.pad(rounded(x, layer.format), ((0, 0), (taps // 2 * layer.padded,) * 2, (0, 0)))
            x = np.einsum("ntik,kio->nto", sliding_window_view(x, taps, axis=1), layer.kernel)
            x = np.maximum(x + layer.bias, 0 if layer.rectified else -np.inf)
            x = sliding_window_view(x, layer.pool, axis=1)[:, :: layer.pool].max(axis=-1)
        return x

    mantissa, exponent = np.frexp(float(gain(noise_rms)))
    centred = (counts - counts.mean(axis=1, keepdims=True))[..., None] * 2.0**exponent
    trace = rounded(rounded(centred, CENTRED) * mantissa, TRACE)
    if network.denoiser:
        trace = np.concatenate([apply(network.denoiser, trace), trace], axis=2)
    features = rounded(apply(network.classifier, trace), network.summary)
    summary = np.concatenate([features.max(axis=1), features.sum(axis=1) / 32], axis=1)
    return apply(network.head, summary[:, None]).ravel()


@pytest.mark.parametrize("simd", _core.supported_isas())
@pytest.mark.parametrize("name", ["hybrid", "classifier"])
def test_every_instruction_set_gives_the_exact_score(trigger, name, simd, monkeypatch):
    monkeypatch.setenv("UNHELIX_SIMD", simd)
    rng = np.random.default_rng(0)
    counts = np.rint(rng.normal(size=(101, 128)) * np.geomspace(1, 1e4, 101)[:, None])
    expected = reference(trigger.networks[name], counts, 23.7)
    assert np.array_equal(trigger.using(name).score(counts, 23.7, check=False), expected)
    assert len(set(expected)) > 50


@given(st.integers(0, 2**32))
def test_kernel_runs_any_shape_of_network(seed):
    rng = np.random.default_rng(seed)

    def layer(taps, inputs, outputs, **others):
        kernel = rng.integers(-4, 5, (taps, inputs, outputs)) / 8
        format = Format(bool(rng.integers(2)), 4, 3)
        return Layer(kernel, rng.integers(-4, 5, outputs) / 8, format=format, **others)

    a, b, c = rng.integers(1, 6, 3)
    odd = 2 * rng.integers(0, 128, 3) + 1
    network = Network(
        (layer(odd[0], 1, a, padded=True), layer(odd[1], a, 1, padded=True)),
        (
            layer(rng.integers(1, 60), 2, b, rectified=True, pool=int(rng.integers(1, 8))),
            layer(odd[2], b, c, padded=True),
        ),
        (layer(1, 2 * c, 1),),
        Format(True, 6, 3),
    )
    counts = rng.integers(-40, 40, (rng.integers(1, 20), 128))
    scores = Trigger({"hybrid": network}).score(counts, noise_rms=30, check=False)
    assert np.array_equal(scores, reference(network, counts, 30))


def test_shipped_networks_are_the_papers_size_and_fixed_point(trigger):
    assert all(550 <= count <= 650 for count in trigger.network.parameters.values())
    assert trigger.network.quantised
    assert not trigger.networks["float"].quantised


@pytest.mark.parametrize("preset", ["quiet", "urban"])
def test_hybrid_comes_near_the_matched_filter_on_steady_noise(trigger, preset):
    curves = evaluate(trigger, simulate(Site(preset, False), 60_000, 30_000, seed=7)).curves
    found = {name: roc.efficiency_estimate(1e-2).value for name, roc in curves.items()}
    # The margin is for the small sample; `python -m benchmarks.radio` holds the 90% to a large one.
    assert found["hybrid"] > 0.86 * found["matched filter"]
    assert found["matched filter"] > found["hybrid"] > 1.2 * found["envelope"]
    assert found["hybrid"] > found["float"] - 0.01


def test_hybrid_rejects_the_transients_that_blind_the_matched_filter(trigger):
    curves = evaluate(trigger, simulate(Site("urban"), 100_000, 5000, seed=7)).curves
    assert curves["hybrid"].efficiency_estimate(1e-4).low > 0.3
    assert curves["matched filter"].efficiency_estimate(1e-4).high < 0.01
    assert curves["matched filter with veto"].efficiency_estimate(1e-4).value > 0.25


def test_hybrid_is_ahead_of_the_envelope_on_coreas_pulses_in_measured_noise(trigger, shared):
    noise = read_recordings(list(shared.glob("data/grand-gp13-measured-noise/*.root")))
    pulses = read_pulses(sorted(shared.glob("data/coreas-pulses-grand/*.tar.gz")))
    (sample,) = disjoint_samples(noise, pulses, {"test": 20_000})
    curves = evaluate(trigger, sample).curves
    assert len(set(sample.shower)) == 2
    assert curves["hybrid"].auc_estimate().value > curves["envelope"].auc_estimate().value


@pytest.mark.parametrize("preset", ["quiet", "urban"])
@pytest.mark.parametrize("height", [10, 30, 100, 1000])
def test_bright_and_saturating_pulses_trigger(trigger, preset, height):
    rng, site = np.random.default_rng(5), Site(preset, transients=False)
    threshold = np.quantile(trigger.score(30 * site.steady(20_000, rng), 30), 0.999)
    traces = site.steady(500, rng) + height * generator.shower_pulses(500, rng)[0]
    assert np.mean(trigger.score(band.digitise(30 * traces), 30) > threshold) > 0.95


def test_denoiser_recovers_the_pulse(trigger):
    sample = simulate(Site("urban"), 10, 2000)
    pulses = sample.pulses.astype(float)
    left = np.mean((trigger.denoise(sample.signal, 30) - pulses) ** 2)
    assert left < 0.06 * np.mean((sample.signal - pulses) ** 2)
    assert left < 0.8 * np.mean(pulses**2)


@pytest.fixture(scope="module")
def urban():
    return simulate(Site("urban"), 3000, 1000)


@pytest.mark.parametrize(
    ("dtype", "pedestal"), [("i2", 100), ("u2", 2048), ("u2", 60_000), ("u4", 2**31), ("f8", 1e12)]
)
def test_a_pedestal_changes_no_score(trigger, urban, dtype, pedestal):
    raised = (urban.signal.astype(float) + pedestal).astype(dtype)
    assert np.array_equal(trigger.score(raised, 30), trigger.score(urban.signal, 30))


@pytest.mark.parametrize("rms", [15e-6, 1, 600, 2000, 5e5])
def test_efficiency_is_the_same_in_any_unit(trigger, urban, rms):
    noise, pulses = (trigger.score(x * (rms / 30), rms) for x in (urban.background, urban.signal))
    assert np.mean(pulses > np.quantile(noise, 0.99)) == pytest.approx(0.89, abs=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x * 5e-7, "theirs is 4.87e-07 times"),
        (lambda x: x[0] * 5e-7, "noise_rms must be the background's RMS"),
        (lambda x: x * 2, "noise_rms must be the background's RMS"),
        (lambda x: x / 2, "noise_rms must be the background's RMS"),
        (lambda x: 0 * x + 7, "all are flat"),
        (lambda x: resample(x * 1.0, 256, axis=1)[:, 64:192], "sampled at 250 MHz"),
    ],
)
def test_traces_that_would_be_misjudged_are_refused(trigger, urban, change, message):
    with pytest.raises(ValueError, match=message):
        trigger.score(change(urban.background), 30)


@pytest.mark.parametrize("size", [1, 5, 32, 100])
def test_small_batches_of_sound_traces_are_not_refused(trigger, urban, size):
    traces = np.concatenate([urban.background[: 30 * size], urban.signal[: 10 * size]])
    scores = [trigger.score(batch, 30) for batch in traces.reshape(-1, size, 128)]
    assert np.array_equal(np.concatenate(scores), trigger.score(traces, 30))


@pytest.mark.parametrize("lines", [(52.5,), (*generator.LINES, 65), tuple(range(32, 80, 4))])
def test_strong_lines_that_the_model_does_not_know_are_refused(trigger, lines):
    traces = 30 * Site(lines=lines).steady(500, np.random.default_rng(0))
    with pytest.raises(ValueError, match=r"not trained for.*unhelix radio train"):
        trigger.score(traces, 30)
    assert Trigger.load().trained_on([traces]).score(traces, 30).shape == (500,)


def test_score_depends_on_the_counts_only_through_the_noise_rms(trigger):
    traces = simulate(Site(), 50, 1).background
    factors = 2 ** (np.arange(50) % 4)
    scaled = trigger.score(traces * factors[:, None], noise_rms=30 * factors)
    assert np.array_equal(scaled, trigger.score(traces, noise_rms=30))
    assert trigger.score(traces[3].tolist(), noise_rms=30) == scaled[3]
    assert trigger.score(np.empty((0, 128)), noise_rms=30).shape == (0,)
    assert np.array_equal(pickle.loads(pickle.dumps(trigger)).score(traces, 30), scaled)


@pytest.mark.parametrize(
    ("traces", "noise_rms", "message"),
    [
        (np.zeros((128, 5)), 30, r"shape \(n, 128\), got \(128, 5\)"),
        (np.full((2, 128), np.nan), 30, "trace 0 is not finite"),
        (np.zeros((2, 128), complex), 30, "real numbers"),
        (np.zeros((2, 128)), 0, "noise_rms must be between"),
        (np.zeros((2, 128)), np.nan, "noise_rms must be between"),
        (np.zeros((2, 128)), [1, 2, 3], "one for each trace"),
    ],
)
def test_bad_input_is_named(trigger, traces, noise_rms, message):
    with pytest.raises(ValueError, match=message):
        trigger.score(traces, noise_rms=noise_rms)


def test_model_file_is_kept_exactly_and_damage_is_named(trigger, tmp_path):
    trigger.save(tmp_path / "copy.json")
    assert (tmp_path / "copy.json").read_bytes() == SHIPPED.read_bytes()
    model = json.loads(SHIPPED.read_text())
    del model["content"]["hybrid"]["classifier"][0]
    (tmp_path / "bad.json").write_text(json.dumps(model))
    with pytest.raises(ValueError, match="damaged: a classifier layer must read 2 channels"):
        Trigger.load(tmp_path / "bad.json")


def test_weights_too_fine_for_single_precision_are_not_called_quantised(trigger):
    finer = trigger.network.map(lambda _, x: dataclasses.replace(x, kernel=x.kernel + 2.0**-20))
    assert not finer.quantised
    assert finer.map(lambda _, x: x.made_exact()).quantised


def test_scoring_works_without_the_extra_and_training_names_it(tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["keras", "jax", "hgq", "hls4ml"]))
from unhelix.cli import main
from unhelix.radio import Trigger
Trigger.load().score([[0] * 128], noise_rms=30)
print([main(["radio", action]) for action in ("train", "tune", "export")])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path, check=True
    )
    assert done.stdout == "[1, 1, 1]\n"
    assert done.stderr.count("unhelix[radio]") == 3
