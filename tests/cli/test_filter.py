import json
import re

import pytest

from unhelix.cli import main
from unhelix.pixelfilter import ClusterFilter
from unhelix.pixelfilter.training import TrainingSet
from unhelix.pixelfilter.working_points import FOLDS

SMALL = ["--clusters", 3000, "--support-vectors", 32]


def run(*arguments):
    return main(["filter", *map(str, arguments)])


def read(path):
    return json.loads(path.read_text())


def test_train_then_evaluate(tmp_path):
    model, out = tmp_path / "model.json", tmp_path / "out"
    assert run("train", "--odd-layer", 4, "--field", 3, *SMALL, "--out", model) == 0
    trained = ClusterFilter.load(model)
    assert (trained.placement.field, trained.sensor["thickness"]) == (3, 0.125)
    assert run("evaluate", "--model", model, "--clusters", 1000, "--out", out) == 0
    summary = read(out / "summary.json")
    assert summary["rejection"] > 0.3
    assert summary["overall"]["untracked"] > summary["overall"]["tracked"]
    assert list(summary["classifiers"]) == ["Gaussian kernel", "sigmoid kernel", "neural network"]
    assert [point["power"] for point in summary["power"][:2]] == pytest.approx([15.76, 31.52])
    assert (out / "report.html").read_text().count("<img") == 5


def test_files_that_trained_a_model_are_not_all_used_to_evaluate_it(tmp_path, shared):
    files, model = shared / "data/smartpixel-pixelav-minbias", tmp_path / "model.json"
    assert run("train", files, *SMALL, "--out", model) == 0
    counts = []
    for name in (model, "smart-pixel"):
        options = ["--model", name, "--no-compare", "--out", tmp_path, "--overwrite"]
        assert run("evaluate", files, *options) == 0
        counts.append(read(tmp_path / "summary.json")["clusters"])
    assert counts == pytest.approx([12307 / 4, 12307], rel=0.05)


def test_the_announced_point_is_the_stored_one(tmp_path, capsys):
    model, sizes = tmp_path / "model.json", ["--clusters", 600, "--support-vectors", 16]
    assert run("train", *sizes, "--device", "--out", model) == 0
    figures = re.findall(r"([\d.]+)% \+- ([\d.]+)%", capsys.readouterr().out)
    assert run("evaluate", "--model", model, "--no-compare", "--out", tmp_path) == 0
    stored = read(tmp_path / "summary.json")["device"]["at_model_threshold"]
    assert figures == [
        (f"{100 * stored[name]:.1f}", f"{100 * stored[f'{name}_error']:.1f}")
        for name in ("rejection", "efficiency")
    ]


def test_a_model_trained_for_the_device_keeps_its_rejection_and_working_point_there(tmp_path):
    found = {}
    for name, options in {"ideal": [], "device": ["--kernel-noise", 0.05]}.items():
        model, out = tmp_path / f"{name}.json", tmp_path / name
        sizes = ["--clusters", 20_000, "--support-vectors", 64]
        assert run("train", *sizes, *options, "--out", model) == 0
        noise = [] if options else ["--kernel-noise", 0.05]
        assert run("evaluate", "--model", model, *noise, "--no-compare", "--out", out) == 0
        found[name] = read(out / "summary.json")["device"]
    assert found["device"]["kernel_noise"] == 0.05
    assert found["device"]["rejection"] > found["ideal"]["rejection"] + 0.03
    assert found["device"]["at_model_threshold"]["efficiency"] == pytest.approx(0.917, abs=0.012)


def test_threshold_and_field_vary_under_a_fixed_model(tmp_path):
    kept = []
    for options in ([], ["--threshold", 1500], ["--field", 2]):
        common = ["--clusters", 5000, "--no-compare", "--out", tmp_path, "--overwrite"]
        assert run("evaluate", *options, *common) == 0
        summary = read(tmp_path / "summary.json")
        kept.append(summary["at_model_threshold"]["efficiency"])
    assert (summary["kind"], summary["varied"]) == ("filter evaluation", {"field": 2})
    assert kept[0] > max(kept[1:]) + 0.05


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "--model", "odd-layer-2"], "does not fit the files"),
        (["evaluate", "--field", 2], "only in the simulation"),
        (["train", "--sensor", "atlas-pixel"], "atlas-pixel does not fit the files"),
        (["train", "--sensor", "odd-pixel"], "does not fit the files"),
        (["train", "--field", 2], "does not fit the files"),
    ],
)
def test_what_does_not_fit_the_files_is_refused(tmp_path, shared, capsys, arguments, message):
    files = sorted(shared.glob("data/smartpixel-pixelav-minbias/2024-08/labels*"))[-3:]
    assert run(arguments[0], *files, *arguments[1:], "--out", tmp_path / "out") == 1
    assert message in capsys.readouterr().err


def test_an_interrupted_tuning_resumes_to_the_same_result(tmp_path, monkeypatch, capsys):
    whole, broken, options = tmp_path / "whole", tmp_path / "a?b %c", [*SMALL, "--trials", 10]
    assert run("tune", *options, "--out", whole) == 0
    fit, calls = TrainingSet.machine, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(TrainingSet, "machine", interrupted)
    assert run("tune", *options, "--out", broken) == 130
    assert run("tune", *options, "--out", broken) == 1
    assert run("tune", *options, "--out", broken, "--resume", "--field", 2) == 1
    assert "was begun with placement" in capsys.readouterr().err
    assert run("tune", *options, "--out", broken, "--resume", "--device") == 1
    assert run("tune", *options, "--out", broken, "--resume") == 0
    assert len(calls) == 4 + 7 + 1 + FOLDS
    assert read(broken / "trials.json")["kind"] == "filter trials"
    trials = read(broken / "trials.json")["trials"]
    assert trials == read(whole / "trials.json")["trials"]
    best = max(trials, key=lambda trial: trial["rejection"])
    assert ClusterFilter.load(broken / "model.json").machine.kernel.gamma == best["gamma"]
    assert (broken / "study.sqlite").is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--r", 2], "r must be between 0 and 1"),
        (["train", "--field", 0], "field must be at least"),
        (["train", "--events", 3], "needs a layer of the ODD"),
        (["train", "nowhere"], "does not exist"),
        (["train", "--slices", "--sensor", "odd-pixel"], "time_slices"),
        (["train", "--radius", 1000, "--clusters", 500], "both sides of 0.2 GeV"),
        (["train", "--half-width", 60, "--clusters", 500], "must fit the profile's 13 rows"),
        (["train", "--device", "--support-vectors", 0, "--clusters", 500], "at least 1 for a"),
        (["export", "--efficiency", 1], "leave something to drop"),
        (["tune", "--trials", 0], "trials must be"),
        (["evaluate", "--model", "best"], "one of odd-layer-1"),
        (["evaluate", "--efficiency", 91.7], "efficiency must be"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(tmp_path, capsys, arguments, message):
    assert run(*arguments, "--out", tmp_path / "out") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_a_model_is_not_replaced_unasked(tmp_path):
    (path := tmp_path / "model.json").write_text("mine")
    assert run("train", *SMALL, "--out", path) == 1
    assert path.read_text() == "mine"
