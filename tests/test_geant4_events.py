"""The benchmarks' Geant4 events: all but Geant4 itself, which the tests do not install."""

import importlib

import numpy as np
import pytest

from unhelix.detectors.odd_layout import odd_passive, odd_sensors

pytest.importorskip("acts")

MIP = 0.26e-3  # GeV in a mm of silicon
PIXEL, STRIP_FRONT = (int(np.argmax(odd_sensors().volume == volume)) for volume in (17, 29))


@pytest.fixture
def geant4(monkeypatch, tmp_path):
    monkeypatch.setenv("UNHELIX_GEANT4", str(tmp_path))
    importlib.import_module("benchmarks.geant4.make")
    return importlib.import_module("benchmarks.geant4")


def record(geant4, name, crossings, parents):
    """One event's records. A crossing is track, sensor, u in mm, and deposit in MIPs."""
    particles = np.zeros(len(parents), geant4.digitise.PARTICLE)
    particles["track"], particles["parent"] = 1 + np.arange(len(parents)), parents
    particles["charge"], particles["momentum"] = 1, (1, 0, 0)
    particles["process"] = np.where(parents, geant4.digitise.IONISATION, 0)
    track, sensor, u, mips = np.transpose(crossings)
    sensors, rows = odd_sensors()[sensor.astype(int)], np.zeros(len(u), geant4.digitise.CROSSING)
    rows["track"], rows["sensor"], rows["deposit"] = track, sensor, mips * MIP * sensors.thickness
    rows["entry"] = rows["exit"] = sensors.centre + u[:, None] * sensors.u
    rows["born_inside"] = np.take(parents, track.astype(int) - 1) > 0
    rows.tofile(geant4.cache() / f"{name}-1.crossings")
    particles.tofile(geant4.cache() / f"{name}-1.particles")


def test_crossings_become_clusters(geant4):
    merging, delta_ray = (
        [(1, PIXEL, 0, 3), (2, PIXEL, 0.1, 1)],
        [(3, PIXEL, 2, 1), (4, PIXEL, 3, 9)],
    )
    record(geant4, "ttbar", [*merging, *delta_ray, (2, PIXEL, 6, 0.2)], [0, 0, 0, 3])
    (records,) = geant4.digitise.read_records([geant4.cache() / "ttbar-1"])
    clusters = geant4.digitise.cluster(*records)
    assert clusters.lead["track"].tolist() == [1, 3]
    assert clusters.uv[:, 0] == pytest.approx([0.025, 2])
    assert clusters.deposit / (MIP * 0.125) == pytest.approx([4, 10])


def test_overlaid_particles_keep_their_own_points(geant4):
    both_sides, one_side = (
        [(1, STRIP_FRONT + side, 0, 1) for side in (0, 1)],
        (2, STRIP_FRONT, 9, 1),
    )
    record(geant4, "ttbar", [*both_sides, one_side], [0, 0])
    record(geant4, "muons", [(1, PIXEL, 0, 1)], [0])
    with pytest.raises(SystemExit, match="displaced --seed 1"):
        geant4.folder("displaced", 1)
    geant4.make.make("displaced", 1)
    ((hits, particles),) = geant4.events("displaced", 1)
    assert hits["volume_id"].tolist() == [17, 29]
    assert hits["particle"].tolist() == [2, 0]
    assert particles["nhits"].tolist() == [1, 0, 1]


@pytest.mark.parametrize("grams_per_x0", sorted({s.passive.grams_per_x0 for s in odd_passive()}))
def test_mixtures_have_the_radiation_length_asked_for(geant4, grams_per_x0):
    name, length = geant4.geometry.substance(grams_per_x0)
    copper = 0 if name == "G4_Be" else int(name.removeprefix("Cu")) / 100
    density = 1.848 if name == "G4_Be" else 1 / (copper / 8.96 + (1 - copper) / 1.5)
    assert density * length / 10 == pytest.approx(grams_per_x0, rel=0.015)
