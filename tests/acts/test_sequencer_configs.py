import re
import runpy
import sys
from pathlib import Path

import pytest

SCRIPTS = sorted((Path(__file__).parents[2] / "sequencer_configs").glob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_script_finds_tracks_and_leaves_no_file(script, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script.name, "1"])
    runpy.run_path(str(script), run_name="__main__")
    out, err = capfd.readouterr()
    assert re.match(r"event 0: .*\b[1-9]\d+ (tracks|muons with)", out)
    assert not err
    assert not list(tmp_path.iterdir())
