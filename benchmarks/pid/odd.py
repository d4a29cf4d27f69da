"""Identification of reconstructed tracks in the ODD: the likelihood beside the other estimators.

python -m benchmarks.pid.odd [--events 40] [--tracking fast|ckf] [--cache tracks.parquet]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np

from unhelix import pid
from unhelix.species import PDG_CODES
from unhelix.storage.output import format_table

BINS = [(0.4, 0.5), (0.5, 0.6), (0.6, 0.7)]
EFFICIENCY = 0.9
SPECIES = ("pion", "kaon", "proton")


def reconstruct(events, **options):
    """The tracks of these events with their hits and true species, and the stages' CPU seconds."""
    from unhelix.acts import Chain, ChainSettings, addDedxPid, makeSequencer
    from unhelix.acts.chain.readout import EventReader, addTrackTable
    from unhelix.acts.chain.standard import QUIET
    from unhelix.acts.chain.truth import TruthReader
    from unhelix.acts.stages.handles import FunctionStage
    from unhelix.acts.stages.identified import addIdentifiedFit

    settings = ChainSettings(**options)
    chain, s = Chain(replace(settings, pid=False)), makeSequencer(events, logLevel=QUIET)
    clock = chain.addTo(s)
    fast = settings.tracking == "fast"
    keys = {"tracks": "helix_tracks", "spacePoints": "spacepoints"} if fast else {}
    clock.mark(s)
    addDedxPid(s, chain.geometry, chain.field, seed=settings.seed, hits=True, **keys)
    clock.mark(s, "both stages")
    if fast:
        addIdentifiedFit(s, pid="dedx_pid", outputTable="identified_tracks")
    else:
        addTrackTable(s, "")
    parts = []

    def keep(context):
        event = reader(context, truth(context))
        pdg = np.append(event.particles["pdg"], 0)[event.tracks["particle"]]
        columns = event.tracks | {"pdg": np.abs(pdg), "event": np.full(len(pdg), event.number)}
        parts.append(ak.Array({name: _column(values) for name, values in columns.items()}))

    stage = FunctionStage("keep", keep)
    truth, reader = TruthReader(stage, s), EventReader(stage, s, settings, "")
    s.addAlgorithm(stage)
    s.run()
    return ak.concatenate(parts), clock.seconds


def _column(values):
    if values.dtype != object:
        return values
    return ak.unflatten(np.concatenate(values), [len(hits) for hits in values])


def network_scores(dedx, tracks, is_kaon):
    """The network, which also sees momentum and path, trained on the other half of the events."""
    context = np.log(np.column_stack([tracks.p, ak.to_numpy(ak.mean(tracks.hit_path, axis=1))]))
    even, scores = ak.to_numpy(tracks.event) % 2 == 0, np.empty(len(tracks))
    for half in (even, ~even):
        network = pid.DedxNetwork(n_hits=6).fit(dedx[~half], is_kaon[~half], context[~half])
        scores[half] = network.decision_function(dedx[half], context[half])
    return scores


def kaon_scores(tracks, is_kaon):
    dedx = pid.dedx(tracks.hit_charge, ak.where(tracks.hit_path > 0, tracks.hit_path, np.nan))
    return {
        "likelihood": ak.to_numpy(tracks.log_likelihood_kaon - tracks.log_likelihood_pion),
        "network": network_scores(dedx, tracks, is_kaon),
        "truncated mean": ak.to_numpy(tracks.dedx_truncated),
        "mean": pid.mean(dedx),
        **{f"without the highest {n}": pid.truncated_mean(dedx, n) for n in (2, 3)},
        **{
            f"without the top {f:.0%}": pid.truncated_mean(dedx, fraction=f)
            for f in (0.4, 0.5, 0.7)
        },
        "lowest hit": pid.truncated_mean(dedx, 1000),
        **{f"threshold mean, {t}": pid.threshold_mean(dedx, t) for t in (1.2, 1.5, 1.8, 2.2)},
        "harmonic-2": pid.harmonic_mean(dedx),
        "mean minus variance": pid.mean_minus_variance(dedx),
    }


def in_bins(score, is_kaon, p):
    """Pion mistag rate and ROC area, for each momentum bin."""
    inside = [(p >= low) & (p < high) for low, high in BINS]
    curves = [pid.Roc.of(score[rows & is_kaon], score[rows & ~is_kaon]) for rows in inside]
    return np.array([(roc.mistag_at(EFFICIENCY), roc.auc) for roc in curves]).T


def print_comparison(tracks):
    chosen = (tracks.p >= BINS[0][0]) & (tracks.p < BINS[-1][1])
    tracks = tracks[chosen & ((tracks.pdg == 211) | (tracks.pdg == 321))]
    is_kaon, p = ak.to_numpy(tracks.pdg == 321), ak.to_numpy(tracks.p)
    scores = kaon_scores(tracks, is_kaon)
    print(f"{is_kaon.sum()} kaons and {(~is_kaon).sum()} pions in {BINS} GeV")

    rng = np.random.default_rng(0)
    samples = [rng.integers(len(p), size=len(p)) for _ in range(200)]

    def mistags(name):
        return np.array([in_bins(scores[name][i], is_kaon[i], p[i])[0].mean() for i in samples])

    reference, resampled = (
        in_bins(scores["likelihood"], is_kaon, p)[0].mean(),
        mistags("likelihood"),
    )
    rows = []
    for name, score in scores.items():
        mistag, auc = in_bins(score, is_kaon, p)
        low, high = np.quantile(mistags(name) / resampled, [0.025, 0.975])
        rates = " ".join(f"{100 * m:.2f}" for m in mistag), f"{100 * mistag.mean():.2f}"
        ratio = f"{mistag.mean() / reference:.2f} ({low:.2f} to {high:.2f})"
        rows.append([name, *rates, f"{auc.mean():.4f}", ratio])
    headers = ["", "mistag by bin, %", "mean", "AUC", "over the likelihood's (95% interval)"]
    print(format_table(rows, headers))
    cuts = [row for row in rows if row[0].startswith(("trunc", "without", "lowest", "threshold"))]
    best = min(cuts, key=lambda row: float(row[2]))
    print(f"likelihood {rows[0][2]}%; best of {len(cuts)} truncations, {best[0]}, {best[2]}%")


def print_reliability(tracks):
    """The largest gap between a probability and the true share, over ten bins of probability."""
    hadrons = tracks[np.isin(ak.to_numpy(tracks.pdg), [PDG_CODES[name] for name in SPECIES])]
    slow = hadrons[(hadrons.p >= BINS[0][0]) & (hadrons.p < BINS[-1][1])]
    for label, sample in (("all momenta", hadrons), ("0.4 to 0.7 GeV", slow)):
        for name in SPECIES:
            stated = ak.to_numpy(sample[f"prob_{name}"])
            true = ak.to_numpy(sample.pdg == PDG_CODES[name])
            bins = np.minimum(10 * stated, 9).astype(int)
            count = np.bincount(bins, minlength=10)
            gap = np.bincount(bins, true - stated, 10) / np.maximum(count, 1)
            error = np.sqrt(np.bincount(bins, stated * (1 - stated), 10)) / np.maximum(count, 1)
            worst = np.argmax(np.abs(gap) * (count >= 200))
            print(
                f"prob_{name}, {label}: mean gap {np.abs(gap) @ count / count.sum():.4f}, largest "
                f"in a bin of 200 tracks or more {gap[worst]:+.3f} +- {error[worst]:.3f}"
            )


def print_species(tracks):
    for name in SPECIES:
        for low, high in ((0.3, 0.5), (0.5, 0.8), (0.8, 1.5), (1.5, 100)):
            mine = tracks[(tracks.pdg == PDG_CODES[name]) & (tracks.p >= low) & (tracks.p < high)]
            if len(mine) >= 100:
                pull, mass = (
                    np.nanquantile(ak.to_numpy(mine[c]), [0.16, 0.5, 0.84])
                    for c in (f"nsigma_{name}", "mass")
                )
                print(
                    f"{name}s, {low} to {high} GeV: n-sigma {pull[1]:+.2f}, width "
                    f"{np.ptp(pull) / 2:.2f}; mass {mass[1]:.3f}, width {np.ptp(mass) / 2:.3f} GeV"
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=40)
    parser.add_argument("--tracking", choices=("ckf", "fast"), default="fast")
    parser.add_argument("--seed", type=int, default=2025)
    parser.add_argument("--cache", type=Path, help="read the tracks from here, or else write them")
    parser.add_argument("--time-only", action="store_true", help="report the stages' cost alone")
    args = parser.parse_args()

    if args.cache and args.cache.exists():
        tracks = ak.from_parquet(args.cache)
    else:
        tracks, seconds = reconstruct(args.events, tracking=args.tracking, seed=args.seed)
        ours, theirs = seconds["both stages"], seconds["FATRAS"] + seconds["digitisation"]
        print(
            f"both stages: {1e3 * ours / args.events:.0f} ms an event, {ours / theirs:.1%}"
            f" of FATRAS + digitisation ({1e3 * theirs / args.events:.0f} ms)"
        )
        if args.cache:
            ak.to_parquet(tracks, args.cache)
    if args.time_only:
        return
    print(f"{len(tracks)} tracks, {ak.mean(tracks.dedx_hits):.2f} hits with charge each")
    tracks["p"] = tracks.pt * np.cosh(tracks.eta)
    tracks = tracks[tracks.dedx_hits > 0]
    print_comparison(tracks)
    print_reliability(tracks)
    print_species(tracks)


if __name__ == "__main__":
    main()
