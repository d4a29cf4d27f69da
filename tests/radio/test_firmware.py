"""Train, export and compare, at a small size. These need the `radio` extra."""

import numpy as np
import pytest

from unhelix.cli import main
from unhelix.radio import Architecture, Site, Trigger, simulate, stimulus
from unhelix.radio.architecture import initial_network
from unhelix.radio.batches import Examples, Regime
from unhelix.validation.roc import Roc

pytest.importorskip("unhelix.radio.extra", exc_type=ImportError)

from unhelix.radio import export, hls_model, training, tuning
from unhelix.radio.extra import jax
from unhelix.radio.trigger import gain

LINES = ["33", "52.5", "77"]


@pytest.fixture(scope="module", autouse=True)
def quick_compilation():
    """At this size, optimising the training step takes far longer than running it."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    sizes = ["--train", "3000", "--validation", "0", "--test", "0"]
    assert main(["radio", "simulate", "--lines", *LINES, *sizes, "--out", str(folder)]) == 0
    options = ["--steps", "500", "--batch", "32", "--no-comparisons"]
    path = folder / "model.json"
    assert main(["radio", "train", "--data", str(folder), *options, "--out", str(path)]) == 0
    return path


def test_training_learns_a_new_sites_lines(trained):
    sample = simulate(Site(lines=[float(line) for line in LINES]), 10_000, 2000)

    def efficiency(trigger):
        scores = (trigger.score(x, 30, check=False) for x in (sample.signal, sample.background))
        return Roc.of(*scores).efficiency_estimate(3e-3).value

    assert Trigger.load(trained).network.quantised
    start = initial_network(
        Architecture(), Trigger.load(trained).network.notch, np.random.default_rng(0)
    )
    learnt, untrained = efficiency(Trigger.load(trained)), efficiency(Trigger({"hybrid": start}))
    # The starting weights already whiten, but only training rejects the transients.
    assert learnt > untrained + 0.3
    assert efficiency(Trigger.load()) < 0.3
    Trigger.load(trained).refuse_other_lines(sample.background)


def test_c_simulation_matches_bit_for_bit(trained, tmp_path, capsys):
    (mine := tmp_path / "firmware/my_top.vhd").parent.mkdir()
    mine.write_text("mine")
    options = ["--traces", "300", "--noise-rms", "17.3", "--clock", "250", "--reuse-factor", "2"]
    options += ["--part", "xc7z020clg400-1", "--out", str(tmp_path), "--overwrite"]
    assert main(["radio", "export", "--model", str(trained), *options]) == 0
    printed = capsys.readouterr().out
    assert "agree bit for bit on 300 traces" in printed
    assert "764 cycles a trace at 250 MHz" in printed
    counts = np.loadtxt(tmp_path / "tb_data/tb_input_features.dat")
    assert np.sum(np.isin(counts, stimulus.PORT_RANGE).all(axis=1)) >= 30
    assert np.sum(np.median(counts, axis=1) > 100) > 50
    script = (tmp_path / "project.tcl").read_text()
    assert "set clock_period 4.0" in script
    assert "xc7z020clg400-1" in script
    assert "reuse_factor = 2;" in (tmp_path / "firmware/parameters.h").read_text()
    assert mine.read_text() == "mine"


def test_a_window_model_keeps_its_firmware(window_model):
    trigger, counts = Trigger.load(window_model), stimulus.check_traces(40, 30)
    model = jax.jit(hls_model.firmware_model(trigger.network, float(gain(30))))
    scores = model(counts[..., None].astype(np.float32))
    assert np.array_equal(np.ravel(scores), trigger.score(counts, 30, check=False))


def test_the_squared_error_counts_each_example_by_its_weight():
    def error(weights):
        zeros, regimes = np.zeros((2, 128)), Regime(*zip(Regime(1, 1, (1, 1), 0, 1), strict=True))
        examples = Examples(zeros[..., None], zeros, np.zeros(2), weights, None, np.zeros(2, int))
        return float(
            training._squared_error(
                np.array([zeros[0], zeros[1] + 1])[..., None], examples, regimes
            )
        )

    assert error(np.array([1, 0.01])) == pytest.approx(error(np.ones(2)) / 100)


def test_a_part_that_is_no_name_is_refused(tmp_path, capsys):
    assert main(["radio", "export", "--part", 'xc7z"; puts "$x', "--out", str(tmp_path)]) == 1
    assert "part must be an FPGA's name" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_mismatch_is_reported():
    scores = np.arange(5, dtype=np.float32)
    with pytest.raises(ValueError, match="the C simulation differs on 1 of 5 traces"):
        export.compare(
            scores, {"C simulation": np.where(scores == 3, np.nextafter(scores, 9), scores)}
        )


def test_unquantised_network_is_not_exported(tmp_path):
    with pytest.raises(ValueError, match="not fixed point"):
        export.export(Trigger.load().using("float"), tmp_path, 30)


def test_search_returns_its_best_trial_within_the_size_limit(tmp_path):
    options = ["--preset", "urban", "--steps", "18", "--batch", "16", "--trials", "2"]
    assert main(["radio", "tune", *options, "--out", str(tmp_path / "best.json")]) == 0
    trigger = Trigger.load(tmp_path / "best.json")
    search = trigger.provenance["search"]
    finished = [trial for trial in search["trials"] if trial["steps"] == 18]
    assert search["trials"][0]["mse_weight"] != search["trials"][1]["mse_weight"]
    assert search["best"].items() <= min(finished, key=lambda trial: trial["loss"]).items()
    assert sum(trigger.network.parameters.values()) <= tuning.MAX_PARAMETERS
    assert trigger.network.quantised
