import json

import numpy as np
import pytest
from scipy import signal, stats
from sklearn.metrics import roc_auc_score

from unhelix.cli import main
from unhelix.radio import MatchedFilter, Site, envelope_peak, simulate
from unhelix.radio.evaluation import Roc


def test_auc_halves_ties():
    rng = np.random.default_rng(0)
    background, pulses = rng.poisson(3, 500), rng.poisson(5, 300)
    expected = roc_auc_score([0] * 500 + [1] * 300, np.concatenate([background, pulses]))
    assert Roc(background, pulses).auc().value == pytest.approx(expected)


def test_ties_never_let_more_background_pass_than_asked():
    roc = Roc([0] * 95 + [1] * 5, [1, 1, 2, 0])
    assert roc.efficiency(0.01).value == 0.25
    assert roc.efficiency(0.05).value == 0.75


def test_intervals_cover_the_truth_when_the_threshold_is_the_larger_doubt():
    rng = np.random.default_rng(1)
    truth = stats.norm.sf(stats.norm.isf(0.01) - 2), stats.norm.cdf(2 / np.sqrt(2))
    covered = []
    for _ in range(200):
        roc = Roc(rng.normal(0, 1, 2000), rng.normal(2, 1, 5000))
        found = roc.efficiency(0.01), roc.auc()
        covered.append([x.low <= true <= x.high for x, true in zip(found, truth, strict=True)])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)


def test_envelope_is_hilberts():
    traces = simulate(Site(), 1, 100).signal
    expected = np.abs(signal.hilbert(traces))[:, 16:113].max(axis=1)
    assert np.allclose(envelope_peak(traces), expected, rtol=1e-5)


def test_matched_filter_collects_all_the_information_in_a_pulse():
    sample = simulate(Site("urban", transients=False), 1, 300)
    pulses = sample.pulses.astype(float)
    best = np.sqrt(np.sum(pulses * np.linalg.solve(sample.covariance, pulses.T).T, axis=1))
    share = MatchedFilter(sample.covariance).score(pulses) / best
    assert share.max() < 1.001
    assert share.mean() > 0.985


def test_command_writes_plots_and_leaves_out_rates_it_cannot_measure(tmp_path, capsys):
    command = ["radio", "evaluate", "--backgrounds", "2000", "--signals", "500"]
    assert main([*command, "--out", str(tmp_path)]) == 0
    figures = json.loads((tmp_path / "figures.json").read_text())["triggers"]
    assert list(figures["hybrid"]) == ["AUC", "efficiency at 0.01"]
    assert figures["hybrid"]["AUC"]["low"] > figures["envelope"]["AUC"]["high"]
    assert "0.0001 needs 50,000 background traces" in capsys.readouterr().out
    assert {x.name for x in tmp_path.glob("*.png")} == {"roc.png", "efficiency.png", "denoised.png"}
    assert main([*command, "--out", str(tmp_path)]) == 1
