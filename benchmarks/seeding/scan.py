"""The paper's scan beside the hit-driven seeder, in a region of one ttbar + 200 event.

The hits are unsmeared and cross no material, as the scan's fixed tolerance needs.
"""

import numpy as np

import unhelix
from benchmarks.timing import timed
from unhelix.acts import Chain, ChainSettings
from unhelix.seeding.transform import helix_axis
from unhelix.validation import LEAST_SPACE_POINTS, hits_per_particle, match

REGION = {"azimuth": (0.0, 0.3), "nu": (0.3, 10.0), "radius": (1700.0, 1e5)}
BINS = {"delta_xy": 0.04, "delta_z": 1.0, "min_hits": LEAST_SPACE_POINTS, "length": 800}


def main():
    truths = []
    Chain(ChainSettings(seed=7)).simulate(1, lambda _, t: truths.append(t), interactions=False)
    hits, particles = truths[0].hits, truths[0].particles
    kept = hits["volume"] < 28  # pixels and short strips
    x, y, z, owner = (hits[name][kept] for name in ("x", "y", "z", "particle"))
    n = len(particles["pt"])

    helix = helix_axis(**{k: particles[k] for k in ("pt", "eta", "phi", "charge")}, d0=0, field=2)
    centre = helix["xc"] + 1j * helix["yc"]
    values = {"azimuth": np.angle(centre), "nu": helix["nu"], "radius": np.abs(centre)}
    wanted = np.all(
        [(low < values[k]) & (values[k] < high) for k, (low, high) in REGION.items()], 0
    )
    wanted &= hits_per_particle(owner, n) >= BINS["min_hits"]
    wanted &= np.hypot(particles["vx"], particles["vy"]) < 0.1

    seeder = unhelix.Seeder(unhelix.detectors.odd())
    seeder.find(x, y, z)
    print(f"{len(x)} hits; {wanted.sum()} prompt particles in the region")
    for name, work in {
        "scan of the region": lambda: unhelix.scan(x, y, z, **REGION, **BINS),
        "seeder, whole event": lambda: seeder.find(x, y, z),
    }.items():
        found, seconds = timed(work)
        lists = found["hits"].tolist()
        offsets = np.cumsum([0, *map(len, lists)])
        result = match(offsets, [hit for each in lists for hit in each], owner, n)
        print(
            f"{name}: finds {result.found[wanted].sum()}; {len(lists)} candidates, "
            f"{result.fake.sum()} fake; {seconds:.3f} CPU-s"
        )


if __name__ == "__main__":
    main()
