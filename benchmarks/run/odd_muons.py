"""Muons through our ODD with ACTS's stock seeding, as in the ODD's own reference performance."""

import numpy as np

from unhelix.acts import Chain, ChainSettings
from unhelix.validation import LEAST_MEASUREMENTS, Matching, Rate

EVENTS = 200
MUONS = ChainSettings(
    source="gun", gun_particles=50, seeder="triplet", min_pt=0.5, pid=False, seed=7
)

measurements, found = [], []


def judge(event):
    wanted = event.particles["n_measurements"] >= LEAST_MEASUREMENTS
    measurements.extend(event.tracks["n_hits"])
    found.extend(Matching.from_particles(event.tracks["particle"], len(wanted)).found[wanted])


Chain(MUONS).run(EVENTS, judge)
print(f"measurements on a track: {np.mean(measurements):.2f}")
print(f"efficiency: {Rate(int(np.sum(found)), len(found))}")
