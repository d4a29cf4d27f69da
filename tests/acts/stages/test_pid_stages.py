from dataclasses import replace

import acts
import acts.arrow
import acts.examples
import numpy as np
import pyarrow as pa
import pytest

from unhelix import sensor
from unhelix.acts import (
    EventSettings,
    addClusterCharge,
    addDedxPid,
    addHelixSeeding,
    addHelixTracking,
    addSimulation,
    gaussianSmearing,
    makeSequencer,
)
from unhelix.acts.geometry.modules import Modules
from unhelix.acts.stages.charge import ODD_SMART_SENSORS, clusterChargeOf
from unhelix.acts.stages.handles import FunctionStage, readHandle
from unhelix.acts.stages.stock import addTrackFinding

SLOW = EventSettings("gun", gun_particles=250, gun_min_pt=0.35, gun_max_pt=0.6, gun_max_eta=1.0)


def simulation(geometry, field, pdg=321, events=2, gun=SLOW, **options):
    s = makeSequencer(events, logLevel=acts.logging.FATAL)
    addSimulation(s, geometry, field, replace(gun, gun_pdg=pdg), **options)
    return s


def run(s, key):
    tables = []
    stage = FunctionStage("keep", lambda c: tables.append(handle(c.eventStore).as_table()))
    handle = readHandle(stage, acts.arrow.ArrowTable, key)
    s.addAlgorithm(stage)
    s.run()
    table = pa.concat_tables(tables)
    return {name: table[name].to_numpy() for name in table.column_names}


@pytest.mark.parametrize("tracking", ["ckf", "fast"])
@pytest.mark.parametrize(
    ("pdg", "species", "mass"), [(321, "kaon", 0.494), (2212, "proton", 0.938), (211, "pion", None)]
)
def test_tracks_are_identified_after_either_tracking(geometry, field, tracking, pdg, species, mass):
    s = simulation(geometry, field, pdg)
    if tracking == "fast":
        addHelixTracking(s, geometry, field, minPt=0.3)
    else:
        addHelixSeeding(s, geometry, field, minPt=0.3)
        addTrackFinding(s, geometry, field)
    addDedxPid(s, geometry, field, priors={"pion": 1, "kaon": 1, "proton": 1})
    found = run(s, "dedx_pid")
    assert np.median(found["dedx_hits"]) in (4, 5)
    assert (found[f"prob_{species}"] > 0.5).mean() > 0.88
    low, middle, high = np.nanquantile(found[f"nsigma_{species}"], [0.16, 0.5, 0.84])
    assert (middle, (high - low) / 2) == pytest.approx((0, 1), abs=0.35)
    if mass:
        assert np.nanmedian(found["mass"]) == pytest.approx(mass, rel=0.025)


def test_smart_barrel_and_plain_discs_each_get_their_calibration(geometry, field):
    s = simulation(geometry, field, 211, gun=replace(SLOW, gun_max_pt=5, gun_max_eta=2.8))
    addClusterCharge(s, geometry, field, sensors=ODD_SMART_SENSORS)
    addHelixTracking(s, geometry, field, minPt=0.3)
    stage = addDedxPid(s, geometry, field)
    names = [calibration.sensor["name"] for calibration in stage.likelihood.calibrations]
    assert names == ["odd-pixel", "odd-smart-pixel"]
    assert np.nanmean(run(s, "dedx_pid")["nsigma_pion"]) == pytest.approx(0, abs=0.2)


def test_clusters_lie_where_they_are_measured(geometry, field):
    s = simulation(geometry, field, 13, events=1)
    addClusterCharge(s, geometry, field, sensors=ODD_SMART_SENSORS, profiles=True, slices=True)
    measured = []

    def keep(context):
        for m in handle(context.eventStore):
            measured.append((m.geometryId.value, m.fullParameters[0], m.fullParameters[1]))

    stage = FunctionStage("measurements", keep)
    handle = readHandle(stage, acts.examples.MeasurementContainer, "measurements")
    s.addAlgorithm(stage)
    table = run(s, "cluster_charges")
    pixels = [(i, *m) for i, m in enumerate(measured) if m[0] >> 56 in (16, 17, 18)]
    index, ids, u, v = map(np.array, zip(*pixels, strict=True))
    np.testing.assert_array_equal(table["measurement"], index)
    np.testing.assert_array_equal(table["geometry_id"], ids)
    assert np.nanmedian(table["y"] - u) == pytest.approx(-0.01, abs=0.003)  # Lorentz drift
    assert np.nanquantile(np.abs(table["x"] - v), 0.9) < 0.05
    profiles = np.stack(table["y_profile"])
    assert np.isclose(profiles.sum(axis=1), table["charge"]).mean() > 0.97
    np.testing.assert_array_equal(np.stack(table["y_slices"])[:, -13:], profiles)


def test_charges_on_tracks_alone_are_those_of_the_table_which_a_reader_still_gets(geometry, field):
    def charges(key, first):
        s = simulation(geometry, field, events=1, gun=replace(SLOW, gun_max_pt=2, noise=0.5))
        if first:
            addClusterCharge(s, geometry, field)
        addHelixTracking(s, geometry, field, minPt=0.9)
        addDedxPid(s, geometry, field)
        found = run(s, key)
        assert clusterChargeOf(s).isAdded == (first or key == "cluster_charges")
        return found

    for key in ("dedx_pid", "cluster_charges"):
        expected = charges(key, first=True)
        assert len(next(iter(expected.values()))) > 100
        np.testing.assert_equal(charges(key, first=False), expected)


def test_without_deposits_the_loss_is_drawn(geometry, field):
    s = simulation(geometry, field, events=1, interactions=False)
    addHelixTracking(s, geometry, field, minPt=0.3)
    addDedxPid(s, geometry, field, matter=0)
    assert np.nanmedian(run(s, "dedx_pid")["mass"]) == pytest.approx(0.494, rel=0.04)


def test_the_generic_detector_gets_sensors_a_calibration_and_losses(field):
    detector = acts.examples.GenericDetector(logLevel=acts.logging.FATAL)
    geometry = detector.trackingGeometry()
    errors = {7: (0.015, 0.015), 12: (0.023, 0.35), 16: (0.035, 3.1)}
    smearing = gaussianSmearing({first + i: e for first, e in errors.items() for i in range(3)})
    s = simulation(geometry, field, events=1, digitizationConfigs=smearing)
    addHelixTracking(s, geometry, field, minPt=0.3)
    stage = addDedxPid(s, geometry, field)
    assert [kind.thickness for kind in stage.modules.kinds] == [0.15]
    found = run(s, "dedx_pid")
    assert (found["dedx_hits"] >= 3).mean() > 0.97
    assert np.nanmedian(found["mass"]) == pytest.approx(0.494, rel=0.04)


def test_bending_is_the_mean_field_within_each_module(geometry):
    solenoid = acts.SolenoidBField(
        radius=300, length=1200, nCoils=20, bMagCenter=2 * acts.UnitConstants.T
    )
    modules = Modules(geometry, solenoid, {18: sensor.ODD_PIXEL})
    cache, radii = (
        solenoid.makeCache(acts.MagneticFieldContext()),
        np.sqrt(np.linspace(0.01, 0.99, 50)),
    )
    for row in (0, len(modules.centre) // 2, -1):
        places = (acts.Vector3(*modules.centre[row] * (r, r, 1)) for r in radii)
        mean = np.mean([solenoid.getField(at, cache)[2] for at in places]) / acts.UnitConstants.T
        assert modules.bending[row] == pytest.approx(mean, rel=0.01)
    assert modules.bending.min() < 0.2 * modules.central_field


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calibrations": "odd-smart-pixel"}, "made for another sensor"),
        ({"sensors": {17: replace(sensor.ODD_PIXEL, threshold=900)}}, "unhelix pid calibrate"),
        ({"sensors": {17: "atlas-pixel"}}, r"0\.2 mm thick, but volume 17"),
        ({"sensors": {99: "odd-pixel"}}, r"got \[99\]"),
    ],
)
def test_what_does_not_fit_is_refused_before_the_run(geometry, field, options, message):
    with pytest.raises(ValueError, match=message):
        addDedxPid(simulation(geometry, field), geometry, field, **options)
