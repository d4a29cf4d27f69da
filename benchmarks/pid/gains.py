"""Gains of 0.8 to 1.25 and stated purities, fitted on 20,000 tracks without labels.

python -m benchmarks.pid.gains [--no-geant4]

Of Geant4's events, the primaries above 0.3 GeV count, with their true momenta and their pixel hits.
"""

import argparse
import time

import awkward as ak
import numpy as np
import pyarrow.csv

from benchmarks import geant4
from unhelix import pid, sensor
from unhelix.detectors.odd_layout import odd_sensors
from unhelix.species import PDG_CODES
from unhelix.storage.output import format_table

TRACKS, TRIALS = 20_000, 5
GEV_A_PAIR, PIXELS, THICKNESS = 3.6e-9, (16, 17, 18), 0.125


def simulated(rng):
    pdg = rng.choice([211, 321, 2212], TRACKS, p=[0.8, 0.12, 0.08])
    momentum, slope = rng.uniform(0.3, 1.5, TRACKS), np.sinh(rng.uniform(-1, 1, TRACKS)).repeat(5)
    options = {"cot_alpha": slope, "field": 2.0, "seed": int(rng.integers(2**32))}
    charge = sensor.simulate("odd-pixel", pdg.repeat(5), momentum.repeat(5), **options).charge
    hits = {"charge": charge, "path": THICKNESS * np.hypot(1, slope)}
    hits["layer"] = np.tile(np.arange(5), TRACKS)
    return ak.zip({"hits": ak.unflatten(ak.zip(hits), 5), "p": momentum, "pdg": pdg}, depth_limit=1)


def _read(path):
    table = pyarrow.csv.read_csv(path)
    columns = {name: table[name].to_numpy() for name in table.column_names}
    parts = [columns[f"particle_id_{part}"] for part in ("pv", "sv", "part")]
    return columns | {"barcode": np.ravel_multi_index(parts, (2**20,) * 3)}


def geant4_event(hit_file):
    hits, made = _read(hit_file), _read(str(hit_file).replace("-hits.csv", "-particles.csv"))
    order = np.argsort(made["barcode"])
    owner = order[np.searchsorted(made["barcode"][order], hits["barcode"])]
    wanted = (made["particle_id_gen"] == 0) & (np.hypot(made["px"], made["py"]) > 0.3)
    wanted &= np.bincount(owner, minlength=len(wanted)) >= 6
    sensors = odd_sensors()
    crossed = sensors[sensors.rows(hits["geometry_id"].astype(np.uint64))]
    direction = np.column_stack([hits[name] for name in ("tpx", "tpy", "tpz")])
    across = np.abs((direction * crossed.normal).sum(axis=1))
    lists = {
        "charge": -hits["deltae"] / GEV_A_PAIR,
        "path": THICKNESS * np.linalg.norm(direction, axis=1) / across,
        "layer": 100 * crossed.volume + crossed.layer,
    }
    rows = np.flatnonzero(wanted[owner] & np.isin(crossed.volume, PIXELS))
    rows = rows[np.argsort(owner[rows])]
    particle, counts = np.unique(owner[rows], return_counts=True)
    tracks = {
        "hits": ak.unflatten(ak.zip(lists)[rows], counts),
        "p": np.sqrt(made["px"] ** 2 + made["py"] ** 2 + made["pz"] ** 2)[particle],
        "pdg": np.abs(made["particle_type"][particle]),
    }
    return ak.zip(tracks, depth_limit=1)


def trial(calibration, tracks, rng):
    """The gains' errors; the kaons' and the protons' gap in purity with its statistical error; and
    the fit's CPU seconds."""
    layers, index = np.unique(ak.flatten(tracks.hits.layer).to_numpy(), return_inverse=True)
    gains = rng.uniform(0.8, 1.25, len(layers))
    charge = tracks.hits.charge * ak.unflatten(gains[index], ak.num(tracks.hits))
    given = {"path": tracks.hits.path, "momentum": tracks.p, "group": tracks.hits.layer}
    start = time.process_time()
    fitted = pid.Likelihood(calibration).fit_gains(charge, **given)
    seconds, found = time.process_time() - start, fitted.score(charge, **given)
    errors = np.array([fitted.gains[layer] for layer in layers]) / gains - 1
    gaps = []
    for name in ("kaon", "proton"):
        stated = found[f"prob_{name}"].to_numpy()
        right = tracks.pdg.to_numpy()[stated > 0.5] == PDG_CODES[name]
        gaps.append((stated[stated > 0.5].mean() - right.mean(), right.std() / len(right) ** 0.5))
    return errors, *gaps, seconds


def span(values, form):
    return " to ".join(f"{value:+{form}}" for value in np.unique([values.min(), values.max()]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--geant4", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--seed", type=int, default=7)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    cases = [("sensor model", "odd-pixel", [simulated(rng) for _ in range(TRIALS)])]
    if args.geant4:
        files = sorted(geant4.folder("ttbar", args.seed).glob("acts/*-hits.csv"))
        tracks = ak.concatenate([geant4_event(file) for file in files])
        drawn = [tracks[rng.permutation(len(tracks))[:TRACKS]] for _ in range(TRIALS)]
        cases += [("Geant4", name, drawn) for name in ("silicon", "odd-pixel")]
        cases += [(f"Geant4, all {len(tracks):,} tracks", "silicon", [tracks])]
    rows = []
    for label, calibration, samples in cases:
        trials = [trial(calibration, sample, rng) for sample in samples]
        errors, *gaps, seconds = map(np.array, zip(*trials, strict=True))
        gains = span(100 * errors, ".1f"), f"{100 * errors.mean():+.2f} ± {100 * errors.std():.2f}"
        purities = [f"{span(gap[:, 0], '.3f')} (± {gap[:, 1].mean():.3f})" for gap in gaps]
        rows.append([label, calibration, *gains, *purities, f"{np.median(seconds):.1f}"])
    headers = ["Charges", "Calibration", "Gains' error, %", "Mean and spread", "Kaons", "Protons"]
    print(
        f"Over {TRIALS} samples; stated minus true purity of the tracks above a probability of 0.5"
    )
    print(format_table(rows, [*headers, "Fit, s"]))


if __name__ == "__main__":
    main()
