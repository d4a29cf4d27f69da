import json
from pathlib import Path

import numpy as np
import pytest

from unhelix.cli import main
from unhelix.io.tracks import write_tracks
from unhelix.studies.compare import compare
from unhelix.validation import Histograms, axis


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, seed, events=20, hardness=1.0, tracks=100, listed=True):
    rng = np.random.default_rng(seed)
    event = np.arange(events, dtype=np.uint64).repeat(rng.poisson(tracks, events))
    n = len(event)
    columns = {"event_id": event, "pt": 1 + rng.exponential(hardness, n), "d0": rng.normal(0, 1, n)}
    columns |= {"chi2": rng.chisquare(9, n), "ndf": np.full(n, 9), "n_hits": np.full(n, 7)}
    if listed:
        columns["events.event_id"] = np.arange(events, dtype=np.uint64)
    write_tracks(
        Path(name), [columns | {"hit_ids": np.zeros(7 * n, np.uint64)}], {"detector": name}
    )
    return name


def test_exit_status_is_the_verdict_and_names_stay_text(capsys):
    a = write("<a>.root", 1)
    assert main(["compare", a, write("b.parquet", 2, events=50), "--out", "same.html"]) == 0
    assert "They agree in all 5 histograms" in capsys.readouterr().out
    page = Path("same.html").read_text()
    assert page.count("<img") == 5
    assert "&lt;a&gt;.root" in page
    assert main(["compare", a, write("c.root", 3, hardness=1.5), "--out", "other.html"]) == 1
    assert "track_pt" in capsys.readouterr().out
    assert Path("other.html").exists()


def test_identical_outputs_agree_and_lost_tracks_do_not():
    a = write("a.root", 1)
    assert {pair.p_value for pair in compare(a, a).pairs.values()} == {1}
    assert compare(a, write("b.root", 2, tracks=70)).differing == ["tracks_per_event"]
    assert compare(a, write("none.root", 2, tracks=0)).differing == ["tracks_per_event"]


@pytest.mark.parametrize("suffix", [".root", ".parquet"])
def test_events_without_a_track_count(suffix):
    a, b = (write(f"{mean}{suffix}", 1, events=2000, tracks=mean) for mean in (0.1, 0.05))
    result = compare(a, b)
    assert result.differing == ["tracks_per_event"]
    assert len(result.pairs["tracks_per_event"].b.counts) == 2000


def test_an_older_file_takes_its_events_from_its_summary_or_is_said_to_lack_them(capsys):
    new = write("new.root", 1, events=2000, tracks=0.1)
    old = write("old.root", 2, events=2000, tracks=0.1, listed=False)
    assert main(["compare", new, old]) == 0
    assert "events without a track, which old.root does not" in capsys.readouterr().out
    Path("old.summary.json").write_text(json.dumps({"version": 1, "events": 4000, "counts": {}}))
    assert compare(new, old).differing == ["tracks_per_event"]


def test_the_summary_beside_a_tracks_file_adds_its_rates():
    for stem, passed in {"a": 990, "b": 900}.items():
        counts = {"efficiency": {"passed": passed, "total": 1000}}
        Path(f"{stem}.summary.json").write_text(json.dumps({"version": 1, "counts": counts}))
        write(f"{stem}.root", 1)
    assert compare("a.root", "b.summary.json").differing == ["efficiency"]


def test_other_bins_are_merged_to_those_in_common():
    for name, edges in {"a.root": [1, 2, 4], "b.root": [0, 1, 1.5, 2, 4, 8]}.items():
        histograms = Histograms()
        histograms.fill("mass", (axis("m", edges), [0.5, 1.2, 1.7, 3, 5, 9]))
        histograms.write(name)
    pair = compare("a.root", "b.root").pairs["mass"]
    assert pair.a.counts.tolist() == pair.b.counts.tolist() == [[1, 2, 1, 2]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("missing", "does not exist"),
        ("memory://b.root", "memory://b.root is a URL"),
        ("empty", "holds no output"),
        (".", "several outputs"),
        ("notes.txt", "no output of run or find"),
        ("cut.root", "damaged"),
        ("b.root --out notes.txt", "already exists"),
        ("b.root --out b.root --overwrite", "both read and written"),
    ],
)
def test_an_error_has_status_2(line, cause, capsys):
    Path("empty").mkdir()
    Path("notes.txt").write_text("mine")
    Path("cut.root").write_bytes(Path(write("b.root", 2)).read_bytes()[:3000])
    assert main(["compare", write("a.root", 1), *line.split()]) == 2
    assert cause in capsys.readouterr().err
    assert not list(Path().glob("*.html"))


def test_a_bug_has_status_2_too(monkeypatch, capsys):
    monkeypatch.setattr("unhelix.cli.compare.compare", lambda a, b: 1 / 0)
    assert main(["compare", "a", "b"]) == 2
    assert "Traceback" in capsys.readouterr().err
