"""`unhelix find` as it is used on real data: no truth, hits with errors and times, no field."""

import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from toy_tracks import collision
from unhelix import cli, detectors

ODD = detectors.odd()


@pytest.fixture
def find(tmp_path, monkeypatch, capsys):
    """Runs the command on these columns, and gives what it printed, the tracks and their stamp."""
    monkeypatch.chdir(tmp_path)

    def run(columns, options="--field 2", status=0):
        pq.write_table(pa.table(columns), "hits.parquet")
        line = f"find hits.parquet --detector odd --quiet --overwrite --out t.parquet {options}"
        assert cli.main(line.split()) == status
        printed = " ".join("".join(capsys.readouterr()).split())
        if status:
            return printed
        table = pq.read_table("t.parquet")
        tracks = {name: table[name].to_numpy() for name in table.column_names}
        return printed, tracks, json.loads(table.schema.metadata[b"unhelix"])["provenance"]

    return run


def columns_of(hits):
    return {"x": hits.x, "y": hits.y, "z": hits.z}


def turned(hits, angle):
    place = (hits.x + 1j * hits.y) * np.exp(1j * angle)
    return {"x": place.real, "y": place.imag, "z": hits.z}


def test_a_turned_layer_is_named_and_clean_tracks_have_no_fakes(find):
    hits, _ = collision(ODD, 300, np.random.default_rng(0))
    printed, tracks, about = find(columns_of(hits))
    assert about["self_check"]["tracks"] == len(tracks["pt"]) >= 295
    assert about["self_check"]["estimated_fake_rate"] < 0.01
    assert "estimated fake rate" in printed
    assert "idle" not in printed
    printed, _, about = find(turned(hits, 0.5 * ((hits.volume == 24) & (hits.layer == 6))))
    assert len(about["self_check"]["idle_layers"]) == 1
    assert re.search(r"idle layers 1 .* barrel at r = 50\d mm", printed)


def test_tracks_out_of_noise_are_all_put_down_to_chance(find):
    rng = np.random.default_rng(1)
    layers = "[[barrel]]\nr = [50, 100, 150, 200]\nz = [-300, 300]\nsigma_u = 0.1\nsigma_v = 0.5\n"
    Path("coarse.toml").write_text(layers)
    hits, _ = collision(detectors.from_file("coarse.toml"), 2000, rng)
    noise = turned(hits, rng.uniform(0, 2 * np.pi, len(hits.x)))
    printed, _, about = find(noise, "--field 2 --detector coarse.toml --min-probability 0")
    check = about["self_check"]
    assert check["tracks"] > 30
    assert check["chance_tracks"] == pytest.approx(check["tracks"], rel=0.5)
    assert "conditions applied none" in printed


def test_report_without_truth_shows_each_layers_residuals(find):
    hits, _ = collision(ODD, 400, np.random.default_rng(2))
    find(columns_of(hits))
    assert not Path("t.report.html").exists()
    find(columns_of(hits), "--field 2 --report")
    layers = json.loads(Path("t.summary.json").read_text())["self_check"]["layers"]
    assert sum(layers["hits"]) == len(hits.x)
    assert 0.005 < min(filter(None, layers["width_u"])) < 0.1
    page = Path("t.report.html").read_text()
    assert re.findall(r'<h2 id="s\d">(\w+)', page)[1:] == [
        "Spectra",
        "Layers",
        "Event",
        "Collisions",
    ]


def test_times_give_t0_and_late_tracks_can_be_cut(find):
    rng = np.random.default_rng(3)
    hits, p = collision(ODD, 100, rng)
    late = 25.0 * (np.arange(100) % 2)
    flight = np.sqrt(hits.x**2 + hits.y**2 + (hits.z - p["z0"][hits.particle]) ** 2) / 299.8
    columns = columns_of(hits) | {"time": rng.normal(late[hits.particle] + flight, 0.5)}
    printed, tracks, _ = find(columns)
    assert "t0" not in tracks
    assert "time of the hits is not used" in printed
    assert "max_t0 needs hits that have a time" in find(columns, "--field 2 --max-t0 5", status=1)
    _, tracks, _ = find(columns, "--field 2 --time-resolution 0.5")
    owner = hits.particle[[ids[0] for ids in tracks["hit_ids"]]]
    assert np.std((tracks["t0"] - late[owner]) / tracks["sigma_t0"]) == pytest.approx(1, abs=0.25)
    _, tracks, _ = find(columns, "--field 2 --time-resolution 0.5 --max-t0 5")
    assert sorted(hits.particle[[ids[0] for ids in tracks["hit_ids"]]]) == list(range(0, 100, 2))


@pytest.mark.parametrize("truth", ["none", "hits", "particles"])
def test_straight_tracks_go_through_the_whole_command(find, truth):
    hits, p = collision(ODD, 60, np.random.default_rng(4), field=1e-6)
    columns = columns_of(hits) | {"edep": np.full(len(hits.x), 80.0)}
    columns |= {} if truth == "none" else {"particle_id": hits.particle + 1}
    if truth == "particles":
        momentum = p["pt"] * [np.cos(p["phi"]), np.sin(p["phi"]), np.sinh(p["eta"])]
        table = {"particle_id": np.arange(1, 61), "q": p["charge"], "vz": p["z0"]}
        table |= dict(
            zip(["px", "py", "pz", "vx", "vy"], [*momentum, *np.zeros((2, 60))], strict=True)
        )
        pq.write_table(pa.table(table), "particles.parquet")
        assert "imply a field of" in find(columns, status=1)
    _, tracks, _ = find(
        columns, "--field 0 --report --min-hits 6" + " --vertices" * (truth == "hits")
    )
    assert len(tracks["pt"]) == 60
    assert np.isnan(tracks["pt"]).all()
    assert not tracks["charge"].any()
    summary = json.loads(Path("t.summary.json").read_text())
    if truth != "none":
        assert (summary["efficiency"], summary["counts"]["efficiency"]["total"]) == (1, 60)
        assert "wrong_charge" not in summary
        assert ("d0" in summary["resolution"]) == (truth == "particles")


def test_the_manuals_worked_example_gives_what_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/own-hits.md").read_text()
    blocks = {
        kind: re.findall(rf"^```{kind}\n(.*?)^```", page, re.S | re.M)
        for kind in ("python", "sh", "py")
    }
    names, lines = {}, "".join(blocks["sh"]).splitlines()
    exec(blocks["python"][0], names)
    for line in lines[1:]:
        words = line.replace("$NAMES", lines[0].removeprefix("NAMES=")).replace("--report", "")
        assert cli.main(words.split()[1:]) == 0
    exec(blocks["py"][0], names)
    assert "beam measured x = 0.60" in " ".join(capsys.readouterr().out.split())
    assert len(names["tracks"]) == pytest.approx(2000, abs=10)
    assert len(names["in_time"]) == pytest.approx((names["t0"] == 0).sum(), abs=10)
    assert names["own"].layer.tolist() == [0, 1, 2, 3, 3, 4, 4, 5, 5, 6]
