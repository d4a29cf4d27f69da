"""The Verilog against the model, in Verilator. CI sets UNHELIX_NEED_VERILATOR, and cannot skip."""

import dataclasses
import os
import shutil

import numpy as np
import pytest

from unhelix.cli import main
from unhelix.radio import Trigger

pytest.importorskip("da4ml")

from unhelix.radio.verilog import project, tools
from unhelix.radio.verilog.circuit import Wire

needs_verilator = pytest.mark.skipif(
    not (shutil.which("verilator") or os.environ.get("UNHELIX_NEED_VERILATOR")),
    reason="verilator is not on the PATH",
)


@needs_verilator
def test_shipped_design_matches_bit_for_bit(tmp_path, capsys):
    options = ["--noise-rms", "17.3", "--traces", "200", "--no-synthesis"]
    assert main(["radio", "export", "--format", "verilog", *options, "--out", str(tmp_path)]) == 0
    assert "agree bit for bit on 25,600 samples" in capsys.readouterr().out
    assert len(set((tmp_path / "scores.hex").read_text().split())) > 1000
    assert len((tmp_path / "triggers.hex").read_text().split()) > 50


def small(trigger):
    """Few adders, and what pruning can leave: channels that are constant or that nothing reads."""
    rng, network = np.random.default_rng(0), trigger.networks["classifier"]

    def pruned(_, layer):
        kept = rng.random(layer.kernel.shape) < 12 / layer.kernel.size
        kept[len(kept) // 2, 0, 0], kept[..., 2:3] = True, False
        return dataclasses.replace(layer, kernel=kept * rng.integers(1, 9, kept.shape) / 8)

    notch = dataclasses.replace(network.notch, taps=np.array([-1, 3, -1]) / 4)
    return Trigger({"hybrid": dataclasses.replace(network.map(pruned), notch=notch)})


@needs_verilator
def test_a_pruned_design_matches_and_one_wrong_bit_fails_the_test_bench(trigger, tmp_path):
    project.export(small(trigger), tmp_path, 0.6, traces=40, synthesis=False)
    scores = (tmp_path / "scores.hex").read_text().split()
    assert len(set(scores)) > 20
    scores[7] = f"{int(scores[7], 16) ^ 1:08x}"
    (tmp_path / "scores.hex").write_text("\n".join(scores))
    with pytest.raises(ValueError, match=r"differs from the model: FAILED.* 1 were wrong"):
        tools.simulate(tmp_path)


def test_without_the_tools_the_design_is_written_and_said_to_be_unchecked(
    trigger, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", "")
    report = str(project.export(trigger, tmp_path, 30, traces=1))
    assert "NOT run" in report
    assert "not counted" in report
    assert "module radio_trigger" in (tmp_path / "radio_trigger.v").read_text()


def test_a_window_model_is_told_what_to_do(window_model, tmp_path, capsys):
    options = ["--format", "verilog", "--model", str(window_model), "--out", str(tmp_path / "v")]
    assert main(["radio", "export", *options]) == 1
    assert "train it again" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("low", "first", "count", "text"),
    [
        (0, 0, 4, "x"),
        (0, -2, 4, "{x[1:0], 2'd0}"),
        (0, 2, 4, "{{2{1'b0}}, x[3:2]}"),
        (-16, 3, 4, "{{2{x[4]}}, x[4:3]}"),
        (-16, 7, 1, "{1{x[4]}}"),
    ],
)
def test_bits_are_shifted_and_extended(low, first, count, text):
    assert Wire("x", low, 15, 0).bits(first, count) == text
