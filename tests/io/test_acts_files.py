"""Files that ACTS's own writers make."""

import platform
import shutil

import numpy as np
import pyarrow.csv
import pytest

from unhelix import detectors
from unhelix.io import HitFiles, load_detector

if platform.machine() != "x86_64":
    pytest.importorskip("acts")

SMEARING = """{"acts-geometry-hierarchy-map":
  {"format-version": 0, "value-identifier": "digitization-configuration"}, "entries": [%s]}"""
GAUSS = '{"index": %d, "mean": 0, "stddev": 0.02, "type": "Gauss"}'
PIXELS, STRIPS = (7, 8, 9), (12, 13, 14)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Two events of muons, with strips that measure one coordinate, as CSV and as Parquet."""
    import acts
    import acts.arrow
    import acts.examples as ex
    import acts.examples.arrow as ea
    from acts.examples import simulation as sim

    folder, level = tmp_path_factory.mktemp("acts"), acts.logging.ERROR
    entry = '{"volume": %d, "value": {"smearing": [%s]}}'
    entries = [entry % (v, f"{GAUSS % 0}, {GAUSS % 1}, {GAUSS % 5}") for v in PIXELS]
    entries += [entry % (v, GAUSS % 0) for v in STRIPS]
    (folder / "smearing.json").write_text(SMEARING % ", ".join(entries))
    detector = ex.GenericDetector(logLevel=level)
    geometry, csv = detector.trackingGeometry(), folder / "csv"
    field = acts.ConstantBField(acts.Vector3(0, 0, 2 * acts.UnitConstants.T))
    s = ex.Sequencer(events=2, numThreads=1, logLevel=level, outputDir=str(folder))
    common = {"rnd": ex.RandomNumbers(seed=1), "outputDirCsv": csv}
    muons = sim.ParticleConfig(20, acts.PdgParticle.eMuon, True)
    sim.addParticleGun(
        s, sim.MomentumConfig(2, 9, True), sim.EtaConfig(-2, 2), particleConfig=muons, **common
    )
    sim.addFatras(s, geometry, field, **common)
    sim.addDigitization(s, geometry, field, digiConfigFile=folder / "smearing.json", **common)
    s.addAlgorithm(
        ex.SpacePointMaker(
            level=level,
            inputMeasurements="measurement_subset",
            outputSpacePoints="points",
            trackingGeometry=geometry,
            geometrySelection=[acts.GeometryIdentifier(volume=v) for v in PIXELS],
        )
    )
    s.addWriter(ex.CsvSpacePointWriter(level=level, inputSpacePoints="points", outputDir=str(csv)))
    s.addWriter(
        ex.CsvTrackingGeometryWriter(level=level, trackingGeometry=geometry, outputDir=str(csv))
    )
    particles = {"level": level, "inputParticles": "particles_simulated"}
    s.addAlgorithm(ea.ArrowParticleOutputConverter(outputTable="p", **particles))
    s.addAlgorithm(
        ea.ArrowSimHitOutputConverter(
            inputSimHits="simhits",
            inputClusters="clusters",
            inputSimHitMeasurementsMap="simhit_measurements_map",
            outputTable="h",
            **particles,
        )
    )
    s.addWriter(
        ea.ParquetWriter(
            level=level,
            outputDir=folder / "parquet",
            collections={"h": "simhits", "p": "particles"},
            expectedSchemas={"h": acts.arrow.simHitSchema(), "p": acts.arrow.particleSchema()},
        )
    )
    s.run()
    return folder


def pixel_hits(event):
    """x, y, z and the particle's px, for each hit in the pixels."""
    px = event.truth.particles["px"][event.truth.particle]
    return np.column_stack([event.x, event.y, event.z, px])[np.isin(event.volume, PIXELS)]


@pytest.mark.parametrize("pattern", ["csv/*measurements.csv", "csv/*spacepoint.csv", "parquet"])
def test_measured_hits_lie_at_the_simulated_ones_and_share_their_particles(written, pattern):
    simulated = HitFiles(sorted(written.glob("csv/*-hits.csv")))
    for event, true in zip(HitFiles(sorted(written.glob(pattern))), simulated, strict=True):
        assert event.event_id == true.event_id
        assert event.truth.n_particles == 20
        assert pixel_hits(event) == pytest.approx(pixel_hits(true), abs=0.1)


def test_folder_is_read_once(written):
    assert [file.name[15:] for file in HitFiles(written / "csv").files] == ["measurements.csv"] * 2


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_simulated_hits_lie_along_their_single_strips(written, form):
    true = next(iter(HitFiles(written / "csv/event000000000-hits.csv")))
    event = next(iter(HitFiles(written / form, sensors=written / "csv/detectors.csv")))
    strips, simulated = (np.isin(each.volume, STRIPS) for each in (event, true))
    place = (event.x + 1j * event.y)[strips]
    offset = ((true.x + 1j * true.y)[simulated] - place) * abs(place) / place  # outward, and in phi
    on_disc = event.volume[strips] != 13
    v = np.where(on_disc, offset.real, true.z[simulated] - event.z[strips])
    turned = (v + 1j * offset.imag) * np.exp(-1j * event.angle[strips])
    assert np.abs(offset.imag[on_disc]).max() > 0.5  # so the angle matters
    assert np.std(turned.imag) == pytest.approx(0.02, rel=0.25)
    assert np.std(turned.real / event.sigma_v[strips]) == pytest.approx(1, abs=0.2)
    if form == "csv":
        assert event.sigma_u == pytest.approx(0.02)


def test_times_of_measurements_are_in_ns(written):
    event = next(iter(HitFiles(written / "csv")))
    pixels = np.isin(event.volume, PIXELS)
    flight = np.sqrt(event.x**2 + event.y**2 + event.z**2) / 299.79
    assert event.t[pixels] == pytest.approx(flight[pixels], rel=0.01)
    assert event.sigma_t[pixels] == pytest.approx(0.02 / 299.79, rel=1e-3)
    assert np.isnan(event.t[~pixels]).all()


def test_measurements_without_global_positions_are_placed_on_their_sensors(written, tmp_path):
    source = written / "csv/event000000000-measurements.csv"
    table = pyarrow.csv.read_csv(source).drop(["global_x", "global_y", "global_z"])
    pyarrow.csv.write_csv(table, tmp_path / source.name)
    with pytest.raises(ValueError, match="only local coordinates"):
        list(HitFiles(tmp_path))
    shutil.copy(written / "csv/detectors.csv", tmp_path)
    (placed,), (expected,) = HitFiles(tmp_path), HitFiles(source)
    for axis in "xyz":
        assert getattr(placed, axis) == pytest.approx(getattr(expected, axis), abs=1e-3)


def test_sensor_list_of_the_generic_detector_is_the_trackml_layout(written):
    found = load_detector(written / "csv/detectors.csv").layers
    known = sorted(detectors.trackml().layers, key=lambda layer: (layer.volume, layer.layer))
    for ours, real in zip(found, known, strict=True):
        assert (ours.shape, ours.technology) == (real.shape, real.technology)
        assert (ours.r_max, ours.z_min) == pytest.approx((real.r_max, real.z_min), abs=5)
