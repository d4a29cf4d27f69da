"""The cores of jets, where tracks lie closer together than anywhere else."""

import tempfile
from pathlib import Path

import numpy as np
import pyhepmc

from benchmarks.geant4.primaries import start_pythia
from benchmarks.seeding.contest.scores import print_table
from benchmarks.seeding.contest.tunes import MIN_PT
from unhelix.acts import Chain, ChainSettings
from unhelix.validation import LEAST_MEASUREMENTS, Matching, reconstructable

DIJETS = ("HardQCD:all = on", "PhaseSpace:pTHatMin = 2000")
CHAINS = {
    "helix, fast tracking": {"tracking": "fast"},
    "helix and the CKF": {"tracking": "ckf"},
    "ACTS's stock chain": {"tracking": "ckf", "seeder": "triplet"},
}
PROTON, FINAL, BEAM = 2212, 1, 4  # a PDG code, and two of HepMC's statuses


def write_dijets(path: Path, events: int, seed: int) -> None:
    """The charged final particles of each collision, all from one vertex."""
    pythia = start_pythia(DIJETS, seed + 1)
    with pyhepmc.open(path, "w") as file:
        for _ in range(events):
            while not pythia.next():
                pass
            vertex, event = pyhepmc.GenVertex(), pyhepmc.GenEvent()
            event.add_vertex(vertex)
            for pz in (7000, -7000):
                vertex.add_particle_in(pyhepmc.GenParticle((0, 0, pz, 7000), PROTON, BEAM))
            for p in pythia.event:
                if p.isFinal() and p.isCharged():
                    particle = pyhepmc.GenParticle((p.px(), p.py(), p.pz(), p.e()), p.id(), FINAL)
                    particle.generated_mass = p.m()
                    vertex.add_particle_out(particle)
            file.write(event)


def _row(events: list) -> dict[str, object]:
    pt, found, fake = [], [], []
    for event in events:
        particles = event.particles
        matching = Matching.from_particles(event.tracks["particle"], len(particles["pt"]))
        counted = reconstructable(particles["eta"], particles["n_measurements"], LEAST_MEASUREMENTS)
        pt.append(particles["pt"][counted])
        found.append(matching.found[counted])
        fake.append(matching.fake)
    pt, found, fake = map(np.concatenate, (pt, found, fake))
    return {
        "above 100 GeV": f"{found[pt > 100].sum()} of {(pt > 100).sum()}",
        "above 1 GeV, %": 100 * found[pt > 1].mean(),
        "fakes": fake.sum(),
        "fakes, %": 100 * fake.mean(),
    }


def dijets(events: int, seed: int) -> None:
    """FATRAS, dijets above 2 TeV without pile-up: both our chains beside ACTS's stock one."""
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "dijets.hepmc3")
        write_dijets(path, events, seed)
        for name, chain in CHAINS.items():
            settings = ChainSettings(hepmc=str(path), seed=seed, min_pt=MIN_PT, pid=False, **chain)
            done: list = []
            Chain(settings).run(events, done.append)
            rows[name] = _row(done)
    print_table(f"Tracks found in {events} dijet events", rows)
