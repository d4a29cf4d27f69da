import json

import acts
import acts.arrow
import acts.examples
import numpy as np
import pytest
from acts.examples import reconstruction

from unhelix.acts import (
    EventSettings,
    addHelixSeeding,
    addHelixTracking,
    addSimulation,
    addTrackFinding,
    helixSeeder,
    makeSequencer,
)
from unhelix.acts.stages.finder import makeSeeder
from unhelix.acts.stages.handles import FunctionStage, readHandle
from unhelix.acts.tables import readCandidates

MUONS = EventSettings(source="gun", gun_particles=60)


def look(s, inspect, **kinds):
    """Run, and return what `inspect` makes of these whiteboard objects in each event."""
    results = []

    def read(context):
        results.append(inspect(*(handle(context.eventStore) for handle in handles)))

    stage = FunctionStage("look", read)
    handles = [readHandle(stage, kind, key) for key, kind in kinds.items()]
    s.addAlgorithm(stage)
    s.run()
    return results


@pytest.fixture
def s(geometry, field):
    sequencer = makeSequencer(1)
    addSimulation(sequencer, geometry, field, MUONS)
    return sequencer


def test_seeds_are_three_of_their_candidates_hits_inside_out(s, geometry, field):
    addHelixSeeding(s, geometry, field)

    def inspect(seeds, table, points):
        tracks = readCandidates(table)
        assert [list(seed.spacePointIndices) for seed in seeds] == tracks.seeds.tolist()
        assert np.all(np.diff(np.hypot(points.x, points.y)[tracks.seeds]) > 5)
        rows = np.split(tracks.hits, tracks.offsets[1:-1])
        assert all(set(seed) <= set(row) for seed, row in zip(tracks.seeds, rows, strict=True))
        return len(seeds)

    kinds = {"helix_candidates": acts.arrow.ArrowTable, "spacepoints": acts.SpacePointContainer}
    assert look(s, inspect, seeds=acts.SeedContainer, **kinds) == [60]


def test_custom_seeder_feeds_the_ckf_from_acts_own_pixel_selection(s, geometry, field, tmp_path):
    (tmp_path / "pixels.json").write_text(json.dumps([{"volume": v} for v in (16, 17, 18)]))
    reconstruction.addSeeding(
        s,
        geometry,
        field,
        geoSelectionConfigFile=tmp_path / "pixels.json",
        seedingAlgorithm=reconstruction.SeedingAlgorithm.PythonCallable,
        customSeeder=helixSeeder,
        customSeederConfig={"field": 2.0, "min_pt": 0.9},
    )
    selection = reconstruction.TrackSelectorConfig(nMeasurementsMin=7)
    finding = reconstruction.CkfConfig(numMeasurementsCutOff=1, stayOnSeed=True)
    reconstruction.addCKFTracks(s, geometry, field, selection, finding)
    (found,) = look(s, len, tracks=acts.examples.ConstTrackContainer)
    assert 57 <= found <= 60


def test_ckf_keeps_the_pixel_hits_of_slow_particles_in_the_default_simulation(geometry, field):
    s = makeSequencer(1)
    staus = {"gun_pdg": 1000015, "gun_mass": 500.0, "gun_min_pt": 100, "gun_max_pt": 200}
    gun = EventSettings(source="gun", gun_particles=20, gun_max_eta=1, **staus)
    addSimulation(s, geometry, field, gun)
    addHelixSeeding(s, geometry, field)
    addTrackFinding(s, geometry, field)
    (hits,) = look(s, lambda t: t.nMeasurements.sum(), tracks=acts.examples.ConstTrackContainer)
    assert hits > 20 * 12.5  # pixels that measure time leave about 11 a track


@pytest.mark.parametrize("skips", [False, True])
def test_only_a_ckf_that_skips_found_seeds_gets_further_ones(s, geometry, field, skips):
    addHelixSeeding(s, geometry, field)
    finding = reconstruction.CkfConfig(numMeasurementsCutOff=1, seedDeduplication=skips)
    reconstruction.addCKFTracks(s, geometry, field, ckfConfig=finding)
    kinds = dict.fromkeys(("seeds", "estimatedseeds"), acts.SeedContainer)
    kinds["tracks"] = acts.examples.ConstTrackContainer
    ((seeds, tried, tracks),) = look(s, lambda *each: tuple(map(len, each)), **kinds)
    assert seeds == 60
    assert tried > 110 if skips else tried == 60
    assert 59 <= tracks <= 63


@pytest.mark.parametrize("add", [addHelixSeeding, addHelixTracking])
def test_the_least_probability_reaches_the_seeder(s, geometry, field, add):
    with pytest.raises(ValueError, match=r"min_probability .* got 1\.5"):
        add(s, geometry, field, minProbability=1.5)


@pytest.mark.parametrize("add", [addHelixSeeding, addHelixTracking])
def test_the_method_reaches_the_seeder(s, geometry, field, add):
    with pytest.raises(ValueError, match=r"method .*triplets, scan"):
        add(s, geometry, field, method="hough")


def test_custom_seeder_asks_for_the_field(s, geometry):
    with pytest.raises(ValueError, match="needs the field"):
        helixSeeder(s, "spacepoints", "seeds", geometry, acts.logging.INFO, {})


def test_track_container_holds_the_fit_and_serves_vertexing(s, geometry, field):
    addHelixTracking(s, geometry, field, outputTracks="tracks")
    s.addAlgorithm(
        acts.examples.TrackTruthMatcher(
            level=acts.logging.WARNING,
            inputTracks="tracks",
            inputParticles="particles",
            inputMeasurementParticlesMap="measurement_particles_map",
            outputTrackParticleMatching="track_particle_matching",
            outputParticleTrackMatching="particle_track_matching",
        )
    )
    reconstruction.addVertexFitting(
        s, field, tracks="tracks", vertexFinder=reconstruction.VertexFinder.Iterative
    )

    def inspect(container, table):
        fitted = readCandidates(table)
        for i, track in enumerate(container):
            assert track.transverseMomentum == pytest.approx(fitted.pt[i], rel=1e-5)
            assert (track.loc0, track.charge) == (fitted.d0[i], fitted.charge[i])
            matrix = [[track.covariance[row, column] for column in range(5)] for row in range(5)]
            assert matrix == fitted.covariance[i].tolist()
            assert track.nMeasurements >= np.diff(fitted.offsets)[i] - fitted.n_outliers[i]
        return len(container)

    kinds = {"tracks": acts.examples.ConstTrackContainer, "helix_tracks": acts.arrow.ArrowTable}
    assert look(s, inspect, **kinds) == [60]


def test_field_and_its_profile_come_from_the_provider(geometry):
    u = acts.UnitConstants
    uniform = makeSeeder(geometry, acts.ConstantBField(acts.Vector3(0, 0, -3 * u.T)), None)
    assert (uniform.field, uniform.detector.field_profile) == (pytest.approx(-3), ())
    coil = acts.SolenoidBField(radius=1200, length=6000, nCoils=300, bMagCenter=2 * u.T)
    bz, _ = makeSeeder(geometry, coil, None).detector.field_at(0, 3000)
    assert 0.45 < bz / 2 < 0.65  # half at the end of a long coil
