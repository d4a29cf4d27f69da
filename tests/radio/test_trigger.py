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
from unhelix.radio.evaluation import Denoising, evaluate
from unhelix.radio.files import read_pulses, read_recordings
from unhelix.radio.network import Format, Layer, Network, Notch
from unhelix.radio.trigger import SHIPPED, gain
from unhelix.validation.roc import Roc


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

    (mantissa, exponent), length = np.frexp(float(gain(noise_rms))), counts.shape[1]
    means = sliding_window_view(counts, 128, axis=1).mean(axis=2)
    centred = (counts - means[:, np.clip(np.arange(length) - 64, 0, length - 128)]) * 2.0**exponent
    wide, usual = network.front_formats
    trace = rounded(rounded(centred[..., None], wide) * mantissa, usual)
    if notch := network.notch:
        filtered = apply([notch.layer], trace)
        filtered[:, -128:, 0] += trace[:, -128:, 0] @ notch.edge
        filtered[:, 127::-1, 0] += trace[:, 127::-1, 0] @ notch.edge
        channels = [rounded(filtered, usual), trace]
        channels[:0] = [apply(network.denoiser, channels[0])] if network.denoiser else []
        scores = apply(network.classifier, np.concatenate(channels, axis=2))[..., 0]
        starts = network.step * np.arange(scores.shape[1])
        return np.where((starts >= 16) & (starts < length - 16), scores, -np.inf)
    if network.denoiser:
        trace = np.concatenate([apply(network.denoiser, trace), trace], axis=2)
    features = rounded(apply(network.classifier, trace), network.summary)
    summary = np.concatenate([features.max(axis=1), features.sum(axis=1) / 32], axis=1)
    return apply(network.head, summary[:, None])[:, 0]


@pytest.mark.parametrize("simd", _core.supported_isas())
@pytest.mark.parametrize("name", ["hybrid", "classifier"])
@pytest.mark.parametrize(("count", "length"), [(37, 128), (19, 131), (3, 300), (2, 7001)])
def test_every_instruction_set_gives_the_exact_scores(
    trigger, name, simd, count, length, monkeypatch
):
    monkeypatch.setenv("UNHELIX_SIMD", simd)
    rng = np.random.default_rng(0)
    spread = np.geomspace(1, 1e4, count * length).reshape(count, length)
    counts, model = np.rint(rng.normal(size=spread.shape) * spread), trigger.using(name)
    expected = reference(model.network, counts, 23.7)
    assert np.array_equal(model.stream_scores(counts, 23.7, check=False), expected)
    assert np.array_equal(model.score(counts, 23.7, check=False), expected.max(axis=1))
    assert len(np.unique(expected)) > 50


def test_a_streams_scores_do_not_depend_on_where_it_was_cut(trigger):
    counts = band.digitise(30 * Site().recording(20_000, np.random.default_rng(0)))
    whole, part = (trigger.stream_scores(x, 30) for x in (counts, counts[4000:5000]))
    margin = trigger.network.reach // 8
    assert np.array_equal(part[margin:-margin], whole[500:625][margin:-margin])
    assert np.isfinite(whole[2:-2]).all()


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
    scores = Trigger({"hybrid": network}).stream_scores(counts, noise_rms=30, check=False)
    assert np.array_equal(scores, reference(network, counts, 30))

    pooled = layer(rng.integers(5) * 2 + 1, 3, 1, padded=True, pool=int(rng.integers(1, 9)))
    notch = Notch(rng.integers(-4, 5, odd[2]) / 16, rng.integers(-4, 5, (128, 128)) / 16)
    network = Network(network.denoiser, (pooled,), notch=notch)
    counts = rng.integers(-40, 40, (rng.integers(1, 4), rng.integers(128, 300)))
    scores = Trigger({"hybrid": network}).stream_scores(counts, noise_rms=30, check=False)
    assert np.array_equal(scores, reference(network, counts, 30))


def test_shipped_networks_are_the_papers_size_and_fixed_point(trigger):
    assert 900 < sum(trigger.network.parameters.values()) <= 607 + 598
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


@pytest.fixture(scope="module")
def amid_transients(trigger):
    return evaluate(Trigger({"hybrid": trigger.network}), simulate(Site(), 500_000, 5000, seed=7))


def test_hybrid_rejects_the_transients_that_blind_the_matched_filter(amid_transients):
    curves = amid_transients.curves
    assert curves["hybrid"].efficiency_estimate(1e-4).low > 0.35
    assert curves["matched filter"].efficiency_estimate(1e-4).high < 0.01
    assert curves["matched filter with veto"].efficiency_estimate(1e-4).value > 0.25


def test_a_brighter_pulse_is_no_less_likely_to_trigger(amid_transients):
    for rate, least, slack in ((1e-3, 0.98, 0.01), (1e-4, 0.75, 0.05)):
        kept = amid_transients.by_height("hybrid", rate)
        assert np.all(kept > np.maximum.accumulate(kept) - slack)
        assert amid_transients.worst_bright("hybrid", rate) > least
    assert amid_transients.worst_bright("matched filter with veto", 1e-3) < 0.5


def test_denoiser_returns_the_pulse_and_beats_the_wiener_filter(amid_transients):
    ours, linear = amid_transients.denoising.values()
    assert ours.peak_ratio == pytest.approx(1, abs=0.1)
    assert ours.squared_error < 0.7 * linear.squared_error < 0.25


def test_classifier_alone_reaches_the_hybrids_area(trigger, urban):
    alone = trigger.using("classifier")
    assert Roc.of(alone.score(urban.signal, 30), alone.score(urban.background, 30)).auc > 0.97


@pytest.mark.parametrize("drift", [-0.5, -0.3, -0.2, -0.1, 0.1, 0.2, 0.3, 0.5])
def test_drifting_lines_are_followed_or_else_refused(trigger, drift):
    sample = simulate(Site("urban", False, np.add(Site().lines, drift)), 10_000, 3000)
    try:
        noise, pulses = (trigger.score(x, 30) for x in (sample.background, sample.signal))
    except ValueError:
        assert abs(drift) > 0.2
    else:
        assert np.mean(pulses > np.quantile(noise, 0.99)) > 0.84


def test_hybrid_is_ahead_of_the_envelope_on_coreas_pulses_in_measured_noise(trigger, shared):
    noise = read_recordings(list(shared.glob("data/grand-gp13-measured-noise/*.root")))
    pulses = read_pulses(sorted(shared.glob("data/coreas-pulses-grand/*.tar.gz")))
    (sample,) = disjoint_samples(noise, pulses, {"test": 20_000})
    curves = evaluate(trigger, sample).curves
    assert len(set(sample.shower)) == 2
    assert curves["hybrid"].auc_estimate().value > curves["envelope"].auc_estimate().value


@pytest.mark.parametrize("preset", ["quiet", "urban"])
@pytest.mark.parametrize("height", [10, 30, 100, 300, 1000, 100_000])
def test_bright_and_saturating_pulses_trigger(trigger, preset, height):
    rng, site = np.random.default_rng(5), Site(preset, transients=False)
    threshold = np.quantile(trigger.score(30 * site.steady(20_000, rng), 30), 0.999)
    traces = site.steady(500, rng) + height * generator.shower_pulses(500, rng)[0]
    assert np.mean(trigger.score(band.digitise(30 * traces), 30) > threshold) > 0.95


@pytest.mark.parametrize("preset", ["quiet", "urban"])
@pytest.mark.parametrize(("height", "rms"), [(5, 2e-5), (40, 30)])
def test_bright_pulses_are_denoised_to_their_height_in_any_unit(trigger, preset, height, rms):
    rng = np.random.default_rng(5)
    pulses = rms * height * generator.shower_pulses(300, rng)[0]
    denoised = trigger.denoise(pulses + rms * Site(preset).steady(300, rng), rms)
    found = Denoising.of(denoised, pulses)
    assert found.peak_ratio == pytest.approx(1, abs=0.12)
    assert found.squared_error < 0.4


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
    with pytest.raises(ValueError, match="damaged: a classifier layer must read 3 channels"):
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
