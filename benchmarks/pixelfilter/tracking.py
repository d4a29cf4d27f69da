"""The cluster filter's trade-off in the ODD: clusters dropped, tracks lost, and the stage's time.

Each event is simulated once, and reconstructed at every working point and without the filter, all
with the same tracking cuts.

    python -m benchmarks.pixelfilter.tracking --events 10 --tracking ckf
"""

import argparse
from collections import defaultdict

import acts
import acts.arrow
import numpy as np

from unhelix.acts import (
    Chain,
    ChainSettings,
    addClusterFilter,
    addHelixSeeding,
    addHelixTracking,
    addSimulation,
    makeSequencer,
)
from unhelix.acts.chain.clock import StageClock, TimedSequencer
from unhelix.acts.chain.readout import EventReader, addTrackTable
from unhelix.acts.chain.standard import QUIET
from unhelix.acts.chain.truth import TruthReader
from unhelix.acts.stages.handles import FunctionStage, readHandle, tableColumns
from unhelix.acts.stages.stock import addTrackFinding
from unhelix.storage.output import format_table
from unhelix.validation import LEAST_MEASUREMENTS, Matching, reconstructable

PT_RANGES = {"> 2 GeV": (2, np.inf), "1-2 GeV": (1, 2), "0.3-1 GeV": (0.3, 1)}


def add_tracking(s, chain, prefix):
    common = {"minPt": chain.settings.min_pt, "prefix": prefix}
    if chain.settings.tracking == "fast":
        addHelixTracking(s, chain.geometry, chain.field, **common)
    else:
        addHelixSeeding(s, chain.geometry, chain.field, **common)
        addTrackFinding(s, chain.geometry, chain.field, filtered=True, **common)
        addTrackTable(s, prefix)


def measure(settings, events, efficiencies):
    """For each working point (1 is no filter): lists of outcomes by name, and stage times."""
    chain, s = Chain(settings), makeSequencer(events, logLevel=QUIET, trapFpes=False)
    addSimulation(s, chain.geometry, chain.field, chain.source)
    prefixes = {1: ""} | {each: f"{each}_" for each in efficiencies}
    timed = TimedSequencer(s, clock := StageClock())
    for efficiency, prefix in prefixes.items():
        timed.label = f"{efficiency}:"
        if prefix:
            keys = {
                "outputSubset": f"{prefix}measurement_subset",
                "outputDecisions": f"{prefix}kept",
            }
            addClusterFilter(
                timed, chain.geometry, chain.field, signalEfficiency=efficiency, **keys
            )
        add_tracking(timed, chain, prefix)
    outcomes = {each: defaultdict(list) for each in prefixes}

    def score(context):
        truth = truth_of(context)
        pt = truth.particles["pt"]
        counted = truth.particles["eta"], truth.particles["n_measurements"], LEAST_MEASUREMENTS
        prompt = reconstructable(*counted) & ~truth.particles["strange"]
        for efficiency, mine in outcomes.items():
            tracks = readers[efficiency](context, truth).tracks
            found = Matching.from_particles(tracks["particle"], len(pt)).found
            for name, (low, high) in PT_RANGES.items():
                mine[name].append(found[prompt & (pt > low) & (pt <= high)])
            mine["unmatched tracks"].append(tracks["particle"] < 0)
            if efficiency in decisions:
                table = tableColumns(decisions[efficiency](context.eventStore).as_table())
                kept, layer = table["kept"], table["layer"]
                hard = pt[truth.measurements["particle"][table["measurement"]]] > 2
                mine["signal kept"].append(kept[hard & (layer > 0)])
                mine["dropped"].append(~kept)
                for n in range(1, 5):
                    mine[f"layer {n}"].append(~kept[layer == n])

    stage = FunctionStage("score", score)
    truth_of = TruthReader(stage, s)
    readers = {each: EventReader(stage, s, settings, prefix) for each, prefix in prefixes.items()}
    decisions = {e: readHandle(stage, acts.arrow.ArrowTable, f"{e}_kept") for e in efficiencies}
    s.addAlgorithm(stage)
    s.run()
    seconds = defaultdict(dict)
    for label, spent in clock.seconds.items():
        efficiency, name = label.split(":")
        seconds[float(efficiency)][name] = spent
    return outcomes, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10)
    parser.add_argument("--tracking", choices=("ckf", "fast"), default="fast")
    parser.add_argument(
        "--efficiencies", type=float, nargs="+", default=[0.998, 0.995, 0.99, 0.98, 0.95, 0.917]
    )
    args = parser.parse_args()
    settings = ChainSettings(tracking=args.tracking, pid=False, vertices=False)
    outcomes, seconds = measure(settings, args.events, args.efficiencies)

    layers = [f"layer {n}" for n in range(1, 5)]
    names = ["signal kept", "dropped", *layers, *PT_RANGES, "unmatched tracks"]
    rows = []
    for efficiency, mine in outcomes.items():
        shares = [f"{100 * np.concatenate(mine[n]).mean():.2f}" if n in mine else "" for n in names]
        spent = {stage: 1000 * total / args.events for stage, total in seconds[efficiency].items()}
        own = spent.pop("ClusterFilter", 0)
        rest = sum(spent.values()) - sum(
            spent.get(stage, 0) for stage in ("ClusterCharge", "read-out", "truth matching")
        )
        rows.append([efficiency, *shares, f"{own:.1f}", f"{rest:.0f}"])
    print(format_table(rows, ["working point", *names, "filter ms", "tracking ms"]))
    print(f"{sum(map(len, outcomes[1]['> 2 GeV']))} particles above 2 GeV; shares in per cent")


if __name__ == "__main__":
    main()
