"""`unhelix find` in a field that is far from uniform, on tracks that are stepped through it."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from unhelix import cli
from unhelix.io import read_table

DISCS = (250, 450, 700, 1000, 1350, 1600, 1850)


def field(r, z):
    """Br and Bz of a short solenoid, which has half its strength at the last disc."""
    on_axis = -1.7 / (1 + (z / 1850) ** 2)
    return r * on_axis * z / (1850**2 + z**2), on_axis


@pytest.fixture
def momenta(tmp_path, monkeypatch):
    """Writes hits, particles and a map, for 60 central and 40 forward particles."""
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 100
    eta = np.append(rng.uniform(-0.5, 0.5, 60), rng.uniform(2, 2.4, 40))
    pt, phi, charge = rng.uniform(1, 3, n), rng.uniform(-3, 3, n), rng.choice([-1, 1], n)
    start = pt * np.array([np.cos(phi), np.sin(phi), np.sinh(eta)])
    size, place, path = np.linalg.norm(start, axis=0), np.zeros((3, n)), []
    direction = start / size
    for _ in range(1000):  # steps of 2 mm
        place = place + direction
        r = np.hypot(*place[:2])
        br, bz = field(r, place[2])
        turn = np.cross(direction, [br * place[0] / r, br * place[1] / r, bz], axis=0)
        direction = direction + 2 * 0.2998e-3 * charge / size * turn
        direction /= np.linalg.norm(direction, axis=0)
        path.append(place := place + direction)
    rows = []
    for i, points in enumerate(np.transpose(path, (2, 1, 0))):
        along, layers = (
            (np.hypot(*points[:2]), (36, 60, 120, 270, 420)) if i < 60 else (points[2], DISCS)
        )
        rows += [[*(np.interp(at, along, each) for each in points), at, i] for at in layers]
    hits = dict(zip(["x", "y", "z", "layer_id", "particle_id"], np.transpose(rows), strict=True))
    pq.write_table(pa.table(hits), "hits.parquet")
    particles = {
        "particle_id": np.arange(n),
        "q": charge,
        **dict(zip(["px", "py", "pz"], start, strict=True)),
    }
    pq.write_table(pa.table(particles), "particles.parquet")
    r, z = (each.ravel() for each in np.meshgrid(np.arange(0, 901, 50), np.arange(0, 2101, 50)))
    np.savetxt("map.txt", np.column_stack([r, z, *field(r, z)]))


def test_a_uniform_field_is_refused_and_the_map_gives_the_forward_momenta(momenta, capsys):
    line = "find hits.parquet --quiet --min-hits 5 --out t.parquet "
    assert cli.main((line + "--field -1.7").split()) == 1
    assert "not uniform" in capsys.readouterr().err
    assert cli.main((line + "--field-map map.txt").split()) == 0
    tracks = read_table("t.parquet", ["pt", "truth_pt", "eta"])
    forward = tracks["eta"] > 1.5
    assert forward.sum() >= 38
    assert np.median(tracks["pt"][forward] / tracks["truth_pt"][forward]) == pytest.approx(
        1, abs=0.02
    )
