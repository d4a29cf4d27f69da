"""ACTS's ROOT and Parquet layouts, with the branches that its writers declare."""

import awkward as ak
import numpy as np
import pytest
import uproot

from unhelix import InputError
from unhelix.detectors.geometry_id import unpack
from unhelix.detectors.odd_layout import odd_sensors
from unhelix.io import HitFiles

PARTS = ["vertex_primary", "vertex_secondary", "particle", "generation", "sub_particle"]
#: Four measurements of two particles. The last two are strips.
CODES = np.array([[1, 0, 7, 0, 0], [1, 0, 8, 0, 0], [1, 0, 8, 0, 0], [1, 0, 8, 0, 0]], np.uint32)
MEASUREMENTS = {
    "event_nr": [3] * 4,
    "layer_id": [2] * 4,
    "var_loc0": [0.1] * 4,
    "var_loc1": [0.1, 0.1, np.nan, np.nan],
    **{f"rec_loc{i}": [0.0] * 4 for i in "01"},
}
LISTED = {f"particles_{name}": CODES[:, [i]].tolist() for i, name in enumerate(PARTS)}
POSITIONS = {axis: [10.0, 20.0, 30.0, 40.0] for axis in "xyz"}


@pytest.fixture
def save(tmp_path):
    def write(name, columns, kind="mktree"):
        with uproot.recreate(tmp_path / f"{name}.root") as file:
            getattr(file, kind)(name, {key: ak.Array(each) for key, each in columns.items()})
        return tmp_path / f"{name}.root"

    particles = {name: [CODES[:2, i].tolist()] for i, name in enumerate(PARTS)}
    write("particles", {"event_id": [3], **particles, **{f"p{a}": [[7.0, 8.0]] for a in "xyz"}})
    return write


def momenta(event):
    return np.append(event.truth.particles["px"], np.nan)[event.truth.particle].tolist()


@pytest.mark.parametrize("typed", [".", "measurements.root", "clusters.root"])
def test_release_48_keeps_positions_with_the_clusters(save, tmp_path, typed):
    save("measurements", MEASUREMENTS | LISTED | {"measurement_id": [0, 1, 2, 3]})
    clusters = {f"clus_g{axis}": values[::-1] for axis, values in POSITIONS.items()}
    save("clusters", clusters | {"event_nr": [3] * 4, "cluster_id": [3, 2, 1, 0]})
    (event,) = HitFiles(tmp_path / typed)
    assert (event.x.tolist(), momenta(event)) == ([10, 20, 30, 40], [7, 8, 8, 8])
    # Without the sensors, neither the length nor the direction of the strips is known.
    assert (event.sigma_v > 50).tolist() == (event.sigma_u > 2).tolist() == [0, 0, 1, 1]


def test_measurements_without_clusters_are_placed_on_their_sensors_or_refused(save):
    with pytest.raises(InputError, match=r"clusters\.root"):
        list(HitFiles(save("measurements", MEASUREMENTS)))
    sensors, rows = odd_sensors(), [0, 5000, 9000, 9001]
    names = {"volume_id": "volume", "layer_id": "layer", "surface_id": "sensitive"}
    place = {key: unpack(sensors.geometry_id[rows], field) for key, field in names.items()}
    (event,) = HitFiles(save("measurements", MEASUREMENTS | place), sensors="odd")
    assert event.z == pytest.approx(sensors.centre[rows, 2])


def test_strips_that_name_no_sensor_find_it_by_their_place(save):
    sensors = odd_sensors()
    rows = np.flatnonzero(sensors.volume == 29)[100:104]  # both sides of two stereo modules
    place = dict(zip("xyz", (sensors.centre[rows] + 15 * sensors.u[rows]).T, strict=True))
    strips = MEASUREMENTS | {"var_loc1": [0.0] * 4} | place
    (event,) = HitFiles(save("measurements", strips), sensors="odd")
    assert event.sigma_v == pytest.approx(sensors.half_v[rows] / 3**0.5)
    assert event.sigma_u == pytest.approx(0.1**0.5)
    assert np.abs(event.angle) == pytest.approx(np.arccos(abs(sensors.v[rows, 2])), abs=2e-3)


def test_space_points_take_the_truth_of_their_measurements(save):
    save("measurements", MEASUREMENTS | LISTED)
    pairs = {"measurement_id": [0, 1, 2, 2], "measurement_id_2": [0, 0, 3, 0]}
    pairs |= {"geometry_id_2": [0, 0, 9, 9], "event_id": [3] * 4}
    (event,) = HitFiles(save("spacepoints", POSITIONS | pairs))
    np.testing.assert_equal(momenta(event), [7, 8, 8, np.nan])


@pytest.mark.parametrize(
    "barcodes",
    [{"barcode": CODES}, {"barcode": CODES.tolist()}, {"particles": CODES[:, None].tolist()}],
)
def test_release_44_has_each_barcode_as_a_vector(save, barcodes):
    (event,) = HitFiles(save("hits", {"event_id": [3] * 4, **POSITIONS, **barcodes}, "mkrntuple"))
    assert momenta(event) == [7, 8, 8, 8]


def simulated_hits(path, x):
    true = {f"true_{axis}": [values] for axis, values in POSITIONS.items()}
    measured = {"x": [x], **{axis: [(np.array(x) * 0 + POSITIONS[axis]).tolist()] for axis in "yz"}}
    labels = {"volume_id": [[17, 17, 29, 29]], "layer_id": [[2] * 4]}
    ak.to_parquet(ak.Array(measured | true | labels), path)
    (event,) = HitFiles(path)
    return event


def test_parquet_knows_a_single_strip_even_if_it_lies_at_its_hit(tmp_path):
    event = simulated_hits(tmp_path / "a.parquet", [10.5, 20, 30, 90])
    assert (event.sigma_v > 50).tolist() == [False, False, True, True]


def test_parquet_without_clusters_gives_the_true_positions(tmp_path):
    assert simulated_hits(tmp_path / "a.parquet", [np.nan] * 4).x.tolist() == POSITIONS["x"]
