"""Cut the sector that tests/seeding/test_geant4_sector.py reads out of a Geant4 event.

Run `python -m benchmarks.geant4 ttbar` first. The sector is as crowded as the whole event.
"""

from pathlib import Path

import numpy as np

from benchmarks.geant4 import events

FILE = Path(__file__).parents[2] / "tests" / "seeding" / "geant4_sector.npz"
SAMPLE, SEED = "ttbar", 7
HALF_WIDTH = 0.45  #: of the sector, in rad about the x axis
UNIT = 1e-3  #: coordinates are stored in whole microns, which compress better
DECAY = 201  #: Geant4's subtype of the process
STRANGE = (310, 3122)  #: K0S and Lambda


def main() -> None:
    hits, particles = next(events(SAMPLE, SEED))
    inside = np.abs(np.arctan2(hits["y"], hits["x"])) < HALF_WIDTH
    xyz = np.round(np.array([hits[axis][inside] for axis in "xyz"]) / UNIT).astype(np.int32)
    rows, owners, counts = np.unique(
        hits["particle"][inside], return_inverse=True, return_counts=True
    )
    p = {name: column[rows] for name, column in particles.items()}
    pt = np.hypot(p["px"], p["py"])
    np.savez_compressed(
        FILE,
        microns=xyz,
        particle=owners.astype(np.int16),
        n_hits=counts.astype(np.int16),
        whole=counts == p["nhits"],
        pt=pt.astype(np.float16),
        eta=np.arcsinh(p["pz"] / pt).astype(np.float16),
        primary=p["primary"] > 0,
        strange_daughter=np.isin(np.abs(p["parent_type"]), STRANGE) & (p["process"] == DECAY),
    )
    print(f"{FILE}: {len(owners)} hits, {FILE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
