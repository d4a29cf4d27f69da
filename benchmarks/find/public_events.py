"""Efficiency and time of `unhelix find`, with default settings, on events that others simulated.

DATA holds the folders trackml-small-event-and-detectors, trackml-pu200-no-hit-truth and
odd-acts-fatras-2021; docs/measurements.md says where their files come from.
"""

import argparse
import dataclasses
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cases import Case
from benchmarks.everything import measure
from benchmarks.timing import timed
from unhelix import Seeder, batch, detectors
from unhelix.io import HitFiles, load_detector, read_table
from unhelix.species import PION_MASS
from unhelix.storage.output import format_table
from unhelix.studies.find.job import FindJob, ReportSettings

MIN_HITS = 7
#: Without hit truth, a track matches a particle within these differences.
DIRECTION = {"eta": 0.02, "phi": 0.02, "z0": 5.0}
MOMENTUM = {"charge": 1, "log_pt": 0.3}
#: The field of the Pythia sample, roughly, as the curvature of its true particles shows it.
PYTHIA_PROFILE = ((0, 1), (450, 0.99), (750, 0.95), (1050, 0.83), (1300, 0.74), (1700, 0.67))


def with_truth(hits: Path, name: str, sources: dict, field_profile=()):
    for label, source in sources.items():
        detector = source and load_detector(source)
        if field_profile:  # without it, the truth shows that the field is not uniform
            detector = detector or HitFiles(hits).detector()
            detector = dataclasses.replace(detector, field_profile=field_profile)
        job = FindJob(HitFiles(hits), detector, "t.csv", None, ReportSettings(min_hits=MIN_HITS))
        with tempfile.TemporaryDirectory() as folder:
            summary = batch.run(job, folder)
        rates = (
            "{:.2%} ({passed} of {total})".format(summary[rate], **summary["counts"][rate])
            for rate in ("efficiency", "fake_rate")
        )
        yield name, label, *rates


def read_particles(path: Path) -> tuple[dict, np.ndarray]:
    """The charged particles' parameters, and which of them efficiency counts."""
    table = read_table(path, ["vx", "vy", "vz", "px", "py", "pz", "q", "nhits"])
    table = {name: values[table["q"] != 0] for name, values in table.items()}
    pt = np.hypot(table["px"], table["py"])
    particles = {
        "eta": np.arcsinh(table["pz"] / pt),
        "phi": np.arctan2(table["py"], table["px"]),
        "z0": table["vz"],
        "log_pt": np.log(pt),
        "charge": np.sign(table["q"]),
    }
    enough_hits = (table["nhits"] >= MIN_HITS) | (table["nhits"] < 0)  # -1: not recorded
    prompt = np.hypot(table["vx"], table["vy"]) < 2
    return particles, prompt & enough_hits & (pt > 1) & (np.abs(particles["eta"]) < 3)


def matched_share(particles: dict, counted: np.ndarray, tracks, window: dict, turn: float) -> float:
    """The share of particles with a track of their own, once the tracks are turned in phi."""
    found = {"eta": tracks.eta, "phi": tracks.phi + turn, "z0": tracks.z0}
    found |= {"charge": tracks.charge, "log_pt": np.log(tracks.pt)}
    distance = 0.0
    for name, width in window.items():
        difference = particles[name][counted, None] - found[name]
        if name == "phi":
            difference = (difference + np.pi) % (2 * np.pi) - np.pi
        distance = np.maximum(distance, np.abs(difference) / width)
    return len(np.unique(distance.argmin(axis=1)[distance.min(axis=1) < 1])) / counted.sum()


def without_truth(path: Path):
    (event,) = HitFiles(path)
    particles, counted = read_particles(path.with_name(path.name.replace("hits", "particles")))
    for label, detector in (("trackml", detectors.trackml()), ("none", HitFiles(path).detector())):
        fit = partial(Seeder(detector).search, mass=PION_MASS)
        tracks, seconds = timed(fit, event.x, event.y, event.z, repeats=5)
        shares = (
            f"{matched_share(particles, counted, tracks, window, turn):.1%}"
            for window, turn in ((DIRECTION, 0), (DIRECTION | MOMENTUM, 0), (DIRECTION, 1))
        )
        yield (
            event.event_id,
            f"{len(event.x):,}",
            label,
            counted.sum(),
            *shares,
            f"{1e3 * seconds:.0f}",
        )


def time_command(label: str, hits: Path, out: str):
    command = ["find", hits.resolve(), "--detector", "trackml", "--out", out, "--overwrite"]
    with tempfile.TemporaryDirectory() as folder:
        case = Case(label, "command", command, 1, "event")
        wall, cpu = min(measure(case, Path(folder)) for _ in range(3))
    return label, out, f"{wall:.2f}", f"{cpu:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    data = parser.parse_args().data
    small, odd = data / "trackml-small-event-and-detectors", data / "odd-acts-fatras-2021"
    sources = {"trackml": "trackml", "detectors.csv": small / "detectors.csv.gz", "none": None}
    rows = [
        *with_truth(small, "TrackML, reduced event", sources, detectors.trackml().field_profile)
    ]
    sources = {"odd": "odd", "detectors.csv": odd / "detectors.csv.gz", "none": None}
    for archive in sorted(odd.glob("*.tar.gz")):
        with tempfile.TemporaryDirectory() as folder, tarfile.open(archive) as packed:
            packed.extractall(folder, filter="data")
            name = "ACTS, " + archive.name.removesuffix(".tar.gz")
            profile = PYTHIA_PROFILE if "pythia" in name else ()
            rows += with_truth(Path(folder), name, sources, profile)
    print(format_table(rows, ["Sample", "--detector", "Efficiency", "Fakes"]), end="\n\n")

    paths = sorted(data.glob("trackml-pu200-no-hit-truth/*-hits.csv.gz"))
    rows = [row for path in paths for row in without_truth(path)]
    headers = ["Event", "Hits", "--detector", "Particles", "By direction", "And momentum", "Chance"]
    print(format_table(rows, [*headers, "ms"]), end="\n\n")

    inputs = {"whole, without truth": paths[-1], "reduced, with the report": small}
    outputs = ("tracks.csv", "tracks.root")
    rows = [time_command(*each, out) for out in outputs for each in inputs.items()]
    print(format_table(rows, ["One event, start-up included", "Output", "Wall, s", "CPU, s"]))


if __name__ == "__main__":
    main()
