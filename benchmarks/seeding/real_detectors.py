"""The finder on CMS's collisions, on noise, in a wedge of an event, and on half discs."""

import argparse
import runpy
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet

import unhelix
from benchmarks import geant4
from unhelix.species import PION_MASS
from unhelix.storage.output import format_table
from unhelix.validation import match

CMS_FIELD, CMS_MIN_PT = 3.8, 0.5  # T, GeV


def _read(path: Path) -> dict[str, np.ndarray]:
    table = pyarrow.parquet.read_table(path)
    return {name: table[name].to_numpy() for name in table.column_names}


def cms(folder: Path) -> None:
    """As `unhelix find --min-pt 0.5` does, judged by the comparison that comes with the data."""
    compare, rows = runpy.run_path(str(folder / "score.py"))["compare"], []
    for path in sorted(folder.glob("run*-hits.parquet")):
        hits, name = _read(path), path.name.removesuffix("-hits.parquet")
        xyz = [hits[axis] for axis in "xyz"]
        theirs = _read(folder / f"reference/{name}-tracks.parquet")
        vertices = _read(folder / f"reference/{name}-vertices.parquet")
        beam = np.median(vertices["vx"]), np.median(vertices["vy"])
        inferred = unhelix.detectors.from_hits(*xyz, hits["volume_id"], hits["layer_id"])
        for kind, detector in (
            ("file", unhelix.detectors.from_file(folder / "cms.toml")),
            ("inferred", inferred.with_field(CMS_FIELD)),
        ):
            settings = unhelix.measure_conditions(detector, *xyz, min_pt=CMS_MIN_PT).settings
            seeder = unhelix.Seeder(detector, **settings)
            tracks, turned = (each(*xyz, mass=PION_MASS) for each in (seeder.search, seeder.chance))
            counts = compare(theirs, beam, vars(tracks))
            shares = ("{} of {}".format(*part) for part in (counts[:2], counts[2:]))
            rows.append([name, kind, *shares, len(tracks), len(turned)])
    names = ["CMS", "detector", "theirs matched", "ours without a twin", "all", "turned layers"]
    print(format_table(rows, names), end="\n\n")


def crowds(seed: int) -> None:
    """Geant4 events with every hit turned at random, and cut to a wedge of 0.6 rad."""
    odd, rng, by_chance, fake = unhelix.detectors.odd(), np.random.default_rng(seed), [], []
    seeder = unhelix.Seeder(odd)
    for hits, particles in geant4.events("ttbar", seed):
        place, z = hits["x"] + 1j * hits["y"], hits["z"]
        spun = place * np.exp(2j * np.pi * rng.random(len(z)))
        noise = spun.real, spun.imag, z
        settings = unhelix.measure_conditions(odd, *noise).settings
        by_chance.append(len(unhelix.Seeder(odd, **settings).search(*noise, mass=PION_MASS)))
        inside = abs(np.angle(place)) < 0.3
        tracks = seeder.search(place.real[inside], place.imag[inside], z[inside], mass=PION_MASS)
        owners = hits["particle"][inside]
        fake.append(match(tracks.offsets, tracks.hits, owners, len(particles["px"])).fake)
    print(f"Tracks in an event with turned hits: {np.mean(by_chance):.1f}")
    print(f"Fakes in a wedge of 0.6 rad: {np.concatenate(fake).mean():.1%}")


def half_discs(seed: int) -> None:
    """The toy of the tests, without a field. Particles count with three hits."""
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    import toy_trackers

    rng, found, fake = np.random.default_rng(seed), [], []
    seeder = unhelix.Seeder(toy_trackers.half_discs(), min_pt=0.3)
    for _ in range(20):
        (*xyz, particle), _ = toy_trackers.half_disc_event(300, rng)
        tracks = seeder.search(*xyz, mass=PION_MASS)
        verdict = match(tracks.offsets, tracks.hits, particle, 300)
        found.append(verdict.found[np.bincount(particle, minlength=300) >= 3])
        fake.append(verdict.fake)
    efficiency, fakes = (np.concatenate(each).mean() for each in (found, fake))
    print(f"Half discs without a field: efficiency {efficiency:.1%}, fakes {fakes:.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cms", type=Path, nargs="?", help="the folder of CMS's collisions")
    parser.add_argument("--seed", type=int, default=7)
    args = parser.parse_args()
    if args.cms:
        cms(args.cms)
    crowds(args.seed)
    half_discs(args.seed)


if __name__ == "__main__":
    main()
