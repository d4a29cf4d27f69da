import json

import numpy as np
from scipy import signal

from unhelix.cli import main
from unhelix.radio import MatchedFilter, Site, envelope_peak, plots, simulate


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


def test_classical_triggers_ignore_a_pedestal():
    sample = simulate(Site(), 1, 100)
    for score in (envelope_peak, MatchedFilter(sample.covariance).score):
        assert np.allclose(score(sample.signal + 2048), score(sample.signal), rtol=0.02)


def test_command_writes_plots_and_leaves_out_rates_it_cannot_measure(tmp_path, capsys):
    command = ["radio", "evaluate", "--backgrounds", "2000", "--signals", "500"]
    assert main([*command, "--out", str(tmp_path)]) == 0
    figures = json.loads((tmp_path / "figures.json").read_text())["triggers"]
    assert list(figures["hybrid"]) == ["AUC", "efficiency at 0.01"]
    assert figures["hybrid"]["AUC"]["low"] > figures["envelope"]["AUC"]["high"]
    assert "0.0001 needs 50,000 background traces" in capsys.readouterr().out
    assert {x.name for x in tmp_path.glob("*.png")} == set(plots.FILES)
    assert main([*command, "--out", str(tmp_path)]) == 1
