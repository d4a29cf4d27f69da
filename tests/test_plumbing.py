import json
import os
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

import unhelix
from unhelix import InputError
from unhelix.acts import ChainSettings
from unhelix.cli import main
from unhelix.storage import modelfile
from unhelix.storage.output import staged_file, staged_folder


def load(path):
    return modelfile.load(path, "toy", 1, lambda content, provenance: (content["w"], provenance))


def test_model_file_round_trip(tmp_path):
    modelfile.save(tmp_path / "m.json", "toy", 1, {"w": np.array([0.1, 2])}, provenance={"seed": 3})
    assert load(tmp_path / "m.json") == ([0.1, 2], {"seed": 3})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "upgrade unhelix"),
        ({"kind": "other"}, "not a 'toy'"),
        ({"format": None}, "not an unhelix model"),
        ({"content": {}}, "lacks 'w'"),
    ],
)
def test_wrong_model_file_names_the_cause(tmp_path, change, cause):
    path = tmp_path / "m.json"
    modelfile.save(path, "toy", 1, {"w": 1}, provenance={})
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=cause):
        load(path)


def test_interrupted_write_keeps_the_earlier_file_and_leaves_nothing_else(tmp_path):
    def interrupted():
        with staged_file(tmp_path / "a", overwrite=True) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "a").write_text(old := json.dumps(modelfile.stamp("toy", 1)))
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("a", old)]


def test_one_clash_stops_the_whole_folder(tmp_path):
    def write():
        with staged_folder(tmp_path) as scratch:
            for name in "ab":
                (scratch / name).write_text("new")

    (tmp_path / "b").write_text("old")
    with pytest.raises(FileExistsError, match="--overwrite"):
        write()
    assert [p.name for p in tmp_path.iterdir()] == ["b"]


def test_bad_setting_gets_one_line(capsys, tmp_path):
    assert main(["run", "--min-pt", "-1", "--out", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "min_pt" in line
    assert "-1" in line


def test_help_loads_no_heavy_library():
    script = "import sys, unhelix.cli; unhelix.cli.main([]); sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_command_keeps_linear_algebra_to_one_thread():
    script = (
        "import sys, unhelix.cli; unhelix.cli.main([]); import numpy, threadpoolctl\n"
        "sys.exit(any(each['num_threads'] > 1 for each in threadpoolctl.threadpool_info()))"
    )
    unset = {name: value for name, value in os.environ.items() if "_NUM_THREADS" not in name}
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, env=unset)


def test_bug_is_not_passed_off_as_a_users_mistake(monkeypatch):
    monkeypatch.setattr("unhelix.cli.run.main", lambda args: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        main(["run"])


@pytest.mark.parametrize(
    ("name", "value", "rule"),
    [
        ("min_pt", "1", "a number"),
        ("min_pt", None, "a number"),
        ("min_pt", np.nan, "between 0.1 and 1000 GeV"),
        ("pileup", 1.5, "a whole number"),
        ("pileup", True, "a whole number"),
        ("pid", "no", "True or False"),
        ("hepmc", 3, "text"),
        ("seeder", "other", "one of helix, triplet"),
    ],
)
def test_wrong_setting_is_named_with_its_rule_and_value(name, value, rule):
    with pytest.raises(InputError, match=f"{name} must be {rule}, got {value!r}"):
        ChainSettings(**{name: value})


def test_settings_take_numpy_scalars_and_paths(tmp_path):
    given = ChainSettings(pileup=np.int16(3), min_pt=np.float32(2), pid=np.False_, hepmc=tmp_path)
    assert (given.pileup, given.min_pt, given.pid) == (3, 2, False)


@pytest.mark.parametrize("name", ["seeding", "pid", "pixelfilter", "sensor", "validation", "radio"])
def test_every_lazy_name_loads(name):
    for package in (unhelix, import_module(f"unhelix.{name}")):
        assert package.__all__
        assert [each for each in package.__all__ if not hasattr(package, each)] == []


def test_scan_is_the_function_even_after_its_module_was_imported():
    from unhelix.seeding.scan import scan

    assert unhelix.seeding.scan is unhelix.scan is scan
