import acts
import numpy as np
import pyhepmc
import pytest

from unhelix.acts import (
    Chain,
    ChainSettings,
    EventSettings,
    FunctionStage,
    addSimulation,
    makeSequencer,
    readHandle,
)
from unhelix.acts.geometry.planes import planesOf, sensorShifts

GUN = {"source": "gun", "gun_particles": 500}


def truths(events=1, **settings):
    seen = []
    chain = Chain(ChainSettings(**settings), trapFpes=True)
    chain.simulate(events, lambda _, truth: seen.append(truth))
    return seen


def truth_handles(stage):
    kinds = acts.examples
    return [
        readHandle(stage, kinds.SimHitContainer, "simhits"),
        readHandle(stage, kinds.MeasurementContainer, "measurements"),
        readHandle(stage, kinds.MeasurementSimHitsMap, "measurement_simhits_map"),
    ]


def along_x(pdg, mass, p, status):
    particle = pyhepmc.GenParticle((p, 0, 0.1 * p, np.hypot(1.01**0.5 * p, mass)), pdg, status)
    particle.generated_mass = mass
    return particle


def write_event(path, stable, decays=()):
    """One event of 500 GeV particles, and of (code, status, x of the decay to a muon)."""
    event = pyhepmc.GenEvent()
    event.event_number, event.weights = 1234, [0.25]
    collision = pyhepmc.GenVertex()
    collision.add_particle_in(pyhepmc.GenParticle((0, 0, 7e3, 7e3), 2212, 4))
    event.add_vertex(collision)
    for pdg in stable:
        collision.add_particle_out(along_x(pdg, 500, 300, 1))
    for pdg, status, x in decays:
        parent, vertex = along_x(pdg, 500, 300, status), pyhepmc.GenVertex((x, 0, 0.1 * x, 0))
        collision.add_particle_out(parent)
        vertex.add_particle_in(parent)
        vertex.add_particle_out(along_x(13, 0.106, 20, 1))
        event.add_vertex(vertex)
    with pyhepmc.open(path, "w") as file:
        file.write(event)
    return str(path)


def test_new_particles_have_their_charges_and_the_event_its_number_and_weight(tmp_path):
    codes = [52, -4900211, 1000522, -1000612, 9900041, 1000020030, -9000001]
    (truth,) = truths(hepmc=write_event(tmp_path / "new.hepmc3", codes), charges="9000001=3")
    charges = dict(zip(truth.particles["pdg"], truth.particles["charge"], strict=True))
    assert charges == {1000522: -1, -1000612: -1, 9900041: 2, 1000020030: 2, -9000001: -3}
    assert (truth.hepmc_number, truth.weight) == (1234, 0.25)


@pytest.mark.parametrize("status", [2, 62])
def test_a_charged_particle_leaves_hits_up_to_its_decay(tmp_path, status):
    decays = [(1000024, status, 420), (1000022, status, 90)]
    (truth,) = truths(hepmc=write_event(tmp_path / "kink.hepmc3", [], decays))
    particles, hits = truth.particles, truth.hits
    rows = {parent: row for row, parent in enumerate(particles["parent_pdg"])}
    assert particles["pdg"][[rows[0], rows[1000024], rows[1000022]]].tolist() == [1000024, 13, 13]
    assert len(set(particles["parent"])) == 3
    before, after = (hits["x"][hits["particle"] == rows[parent]] for parent in (0, 1000024))
    assert before.min() < 40
    assert 350 < before.max() < 420 < after.min() < 510
    assert particles["vz"][rows[1000024]] - particles["collision_z"][0] == pytest.approx(42, 1e-4)


def test_hits_are_lost_and_added_at_the_stated_rates(geometry):
    (clean,), (flawed,) = truths(**GUN), truths(**GUN, noise=0.5, inefficiency=0.2)
    noise, count = flawed.hits["particle"] < 0, len(clean.hits["x"])
    assert (noise.sum() / count, (~noise).sum() / count) == pytest.approx((0.5, 0.8), abs=0.03)
    assert (flawed.measurements["particle"] < 0).sum() == pytest.approx(noise.sum(), rel=0.01)
    first = noise & (flawed.hits["volume"] == 17) & (flawed.hits["layer"] == 2)
    assert np.hypot(flawed.hits["x"], flawed.hits["y"])[first] == pytest.approx(33, abs=1.5)
    assert flawed.hits["z"][first].std() == pytest.approx(507 / 3**0.5, rel=0.1)
    np.testing.assert_array_equal(
        truths(range(2), **GUN, noise=0.5)[1].hits["x"],
        truths(range(1, 2), **GUN, noise=0.5)[0].hits["x"],
    )


def test_pixels_and_short_strips_have_the_time_of_their_hit_within_the_resolution(geometry, field):
    s, pulls = makeSequencer(1), {}
    addSimulation(s, geometry, field, EventSettings(**GUN, time_resolution=0.03))

    def read(context):
        hits, measured, pairs = (list(handle(context.eventStore)) for handle in handles)
        for measurement, hit in pairs:
            error = (measured[measurement].fullParameters[5] - hits[hit].time) / 299.792458
            pulls.setdefault(hits[hit].geometryId.volume, []).append(error / 0.03)

    stage = FunctionStage("read", read)
    handles = truth_handles(stage)
    s.addAlgorithm(stage)
    s.runOnce()
    assert [np.std(each) for volume, each in pulls.items() if volume < 28] == pytest.approx(
        [1] * 6, abs=0.15
    )


def test_measurements_are_off_by_the_shift_of_their_module(geometry, field):
    s, offsets = makeSequencer(1), []
    addSimulation(s, geometry, field, EventSettings(**GUN, misalign=0.3))
    planes, shifts = planesOf(geometry), sensorShifts(geometry, 0.3, 42)

    def read(context):
        hits, measured, pairs = (list(handle(context.eventStore)) for handle in handles)
        for measurement, hit in pairs:
            row = planes.rows(hits[hit].geometryId.value)
            true = np.array([hits[hit].fourPosition[i] for i in range(3)]) - planes.centre[row]
            found = measured[measurement].fullParameters[0]
            offsets.append((found - true @ planes.u[row], -shifts[row] @ planes.u[row]))

    stage = FunctionStage("read", read)
    handles = truth_handles(stage)
    s.addAlgorithm(stage)
    s.runOnce()
    found, expected = np.transpose(offsets)
    assert expected.std() == pytest.approx(0.3, rel=0.1)
    assert (found - expected).std() < 0.06
    stereo = shifts[planes.volume == 29]
    np.testing.assert_allclose(stereo[0::2], stereo[1::2], atol=1e-9)
