import json
import subprocess
import sys

import acts
import acts.examples
import acts.examples.json
import acts.json
import numpy as np
from acts.examples.reconstruction import addSpacePointsMaking
from acts.examples.simulation import addFatras

from unhelix.acts import EventSettings, OpenDataDetector, addSimulation, makeSequencer
from unhelix.acts.chain.simulation import addEvents
from unhelix.acts.geometry.layers import detectorFromGeometry
from unhelix.acts.geometry.odd import HALF_LENGTH, RADII, navigationGeometry, oddDigitization
from unhelix.acts.sources.events import EventSource, GeneratedEvent
from unhelix.acts.sources.particles import make_particles
from unhelix.acts.stages.handles import FunctionStage, readHandle
from unhelix.acts.stages.spacepoints import addSpacePoints
from unhelix.acts.stages.stock import stockSeedingLayers
from unhelix.detectors.odd_layout import odd, odd_sensors

SOFT_PIONS = EventSettings(
    source="gun", gun_pdg=211, gun_particles=400, gun_min_pt=0.1, gun_max_pt=2
)


def read(s, kind, key, convert):
    """Run the sequencer, and return what `convert` makes of the last event's `key`."""
    kept = []
    stage = FunctionStage("read", lambda context: kept.append(convert(handle(context.eventStore))))
    handle = readHandle(stage, kind, key)
    s.addAlgorithm(stage)
    s.run()
    return kept[-1]


def simulated(geometry, field, source, **options):
    s = makeSequencer(1)
    addSimulation(s, geometry, field, source, **options)
    return s


def test_surfaces_are_the_sensors_of_the_table(geometry):
    context = acts.GeometryContext.dangerouslyDefaultConstruct()
    surfaces = {i.value: s for i, s in geometry.geoIdSurfaceMap().items() if i.sensitive}
    sensors = odd_sensors()
    assert sorted(surfaces) == sensors.geometry_id.tolist()
    ordered = [surfaces[i] for i in sorted(surfaces)]
    local, anywhere = acts.Vector2(5, 20), acts.Vector3(0, 0, 1)
    points = [s.localToGlobal(context, local, anywhere) for s in ordered]
    expected = sensors.centre + 5 * sensors.u + 20 * sensors.v
    np.testing.assert_allclose([(p[0], p[1], p[2]) for p in points], expected, rtol=0, atol=1e-6)
    np.testing.assert_allclose([s.thickness for s in ordered], sensors.thickness, rtol=1e-6)


def test_straight_tracks_cross_the_material_of_the_full_geometry(geometry, shared):
    scan = np.genfromtxt(shared / "odd/odd-material-scan.csv", delimiter=",", names=True)
    scan = scan[(scan["eta"] > -3.01) & (scan["eta"] < 2.99)]
    eta = np.repeat(scan["eta"], 40) + 1e-7
    phi = np.random.default_rng(1).uniform(-np.pi, np.pi, len(eta))
    rays = make_particles(13, 1000 * np.column_stack([np.cos(phi), np.sin(phi), np.sinh(eta)]))

    class Rays(EventSource):
        def event(self, number):
            return GeneratedEvent([rays], {})

    s = simulated(geometry, acts.NullBField(), Rays(EventSettings()), interactions=False)
    kind = acts.examples.SimParticleContainer
    crossed = read(s, kind, "particles_simulated", lambda all_: [p.pathInX0 for p in all_])
    expected = scan["x0_long_strip"].reshape(30, -1).mean(axis=1)
    np.testing.assert_allclose(np.reshape(crossed, (30, -1)).mean(axis=1), expected, rtol=0.1)


def test_binned_navigation_misses_no_sensor_and_a_copy_reads_as_the_odd(geometry, field):
    def hits(of):
        s = simulated(of, field, SOFT_PIONS, interactions=False)
        ids = lambda all_: [(hit.geometryId.value, hit.particleId.particle) for hit in all_]  # noqa: E731
        return set(read(s, acts.examples.SimHitContainer, "simhits", ids))

    plain = OpenDataDetector(binned=False)
    binned, tried = hits(geometry), hits(plain.trackingGeometry())
    assert len(tried) > 4000
    assert len(binned ^ tried) <= 0.002 * len(tried)

    inferred = detectorFromGeometry(plain.trackingGeometry())
    for ours, true in zip(inferred.layers, odd().layers, strict=True):
        assert (ours.volume, ours.layer, ours.shape) == (true.volume, true.layer, true.shape)
        assert ours.technology == true.technology
        np.testing.assert_allclose([ours.r_min, ours.z_max], [true.r_min, true.z_max], atol=0.5)
    total = [sum(np.dot(m.x0, np.diff(m.edges)) for m in d.material) for d in (inferred, odd())]
    np.testing.assert_allclose(*total, rtol=0.02)
    detectorFromGeometry.cache_clear()


def test_the_quick_copy_gives_the_same_hits_and_searches_no_barrel_layer(geometry, field):
    def hits(of):
        columns = lambda all_: [(h.geometryId.value, h.time, h.depositedEnergy) for h in all_]  # noqa: E731
        s = makeSequencer(1)
        addEvents(s, SOFT_PIONS)
        addFatras(s, of, field, acts.examples.RandomNumbers(seed=1), pMin=0.1)
        return read(s, acts.examples.SimHitContainer, "simhits", columns)

    quick, expected = navigationGeometry(geometry), hits(geometry)
    assert len(expected) > 4000
    assert hits(quick) == expected

    context = acts.GeometryContext.dangerouslyDefaultConstruct()
    options = acts.json.TrackingGeometryJsonConverter.Options()
    options.indentation, options.writeMaterial = 0, False
    converter = acts.json.TrackingGeometryJsonConverter(level=acts.logging.WARNING)
    searched = [
        len(volume["surface_id"])
        for volume in json.loads(converter.toJson(context, quick, options))["volumes"]
        if volume["navigation_policy"]["children"][0]["navigation_policy"].get("passives")
    ]
    assert 0 < max(searched) < 200  # the innermost barrel layer has 224 sensors


def test_the_configuration_files_of_acts_give_the_same_points_as_ours(geometry, field, shared):
    def points(s):
        columns = lambda points: np.array([points.x, points.y, points.z])  # noqa: E731
        return read(s, acts.SpacePointContainer, "spacepoints", columns)

    config = shared / "odd/config"
    smearing = acts.examples.json.readDigiConfigFromJson(
        str(config / "odd-digi-smearing-config.json")
    )
    theirs = simulated(geometry, field, SOFT_PIONS, digitizationConfigs=smearing)
    selections = config / "odd-seeding-config.json", config / "odd-strip-spacepoint-selection.json"
    addSpacePointsMaking(theirs, geometry, *selections, stripLengthTolerance=2.0)

    ours = simulated(geometry, field, SOFT_PIONS, digitizationConfigs=oddDigitization())
    stock = {(each["volume"], each["layer"]) for each in stockSeedingLayers()}
    layers = [e for e in odd().layers if (e.volume, e.layer) in stock or e.technology == "stereo"]
    addSpacePoints(ours, geometry, type(odd())("stock", layers), technologies=["pixel", "stereo"])
    expected = points(theirs)
    assert (np.hypot(*expected[:2]) > 750).sum() > 200
    np.testing.assert_array_equal(points(ours), expected)


def test_geometry_outlives_its_detector(tmp_path):
    script = """
import gc, acts
from unhelix.acts import EventSettings, addSimulation, getOpenDataDetector, makeSequencer
geometry = getOpenDataDetector().trackingGeometry()
gc.collect()
s = makeSequencer(1)
addSimulation(s, geometry, acts.NullBField(), EventSettings(source="gun"))
del geometry
gc.collect()
s.run()
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())


def test_tracks_that_graze_the_end_of_a_system_do_not_abort_the_run(geometry, field):
    radius, pt = RADII[5], 0.5
    bending = pt / (0.299792458e-3 * 2)
    path = 2 * bending * np.arcsin(radius / (2 * bending))
    pz = pt * (HALF_LENGTH + np.linspace(-0.02, 0.02, 2000)) / path
    rays = make_particles(13, np.column_stack([np.full(len(pz), pt), 0 * pz, pz]))

    class Rays(EventSource):
        def event(self, number):
            return GeneratedEvent([rays], {})

    s = simulated(geometry, field, Rays(EventSettings()), interactions=False)
    assert read(s, acts.examples.SimParticleContainer, "particles_simulated", len) == len(rays)


def test_no_particle_leaves_a_field_map_that_just_holds_the_tracker(geometry, tmp_path):
    r, z = np.meshgrid(np.linspace(0, 1200, 4), np.linspace(-3200, 3200, 5))
    np.savetxt(
        tmp_path / "rz.txt", np.column_stack([r.flat, z.flat, 0 * r.ravel(), 2 + 0 * r.ravel()])
    )
    field = acts.MagneticFieldMapRz(str(tmp_path / "rz.txt"))
    s = simulated(geometry, field, EventSettings(source="gun", gun_particles=300))
    assert read(s, acts.examples.SimParticleContainer, "particles_simulated", len) == 300
