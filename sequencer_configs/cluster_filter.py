"""Drop soft pixel clusters in the ODD's barrel, and find tracks in what is left.

python sequencer_configs/cluster_filter.py
"""

import acts
import acts.arrow
import acts.examples

from unhelix.acts import (
    EventSettings,
    FunctionStage,
    addClusterFilter,
    addHelixSeeding,
    addSimulation,
    addTrackFinding,
    getOpenDataDetector,
    makeSequencer,
    readHandle,
)

geometry = getOpenDataDetector().trackingGeometry()
field = acts.ConstantBField(acts.Vector3(0, 0, 2 * acts.UnitConstants.T))
pions = EventSettings("gun", gun_pdg=211, gun_particles=500, gun_min_pt=0.15, gun_max_pt=3)

s = makeSequencer(5)
addSimulation(s, geometry, field, pions)
addClusterFilter(s, geometry, field, signalEfficiency=0.98)
addHelixSeeding(s, geometry, field, minPt=0.9)
addTrackFinding(s, geometry, field, minPt=0.9, filtered=True)  # allows the holes


def report(context):
    kept = decisions(context.eventStore).as_table()["kept"].to_numpy()
    found = len(tracks(context.eventStore))
    print(f"event {context.eventNumber}: dropped {1 - kept.mean():.1%} of clusters, {found} tracks")


stage = FunctionStage("report", report)
decisions = readHandle(stage, acts.arrow.ArrowTable, "cluster_filter")
tracks = readHandle(stage, acts.examples.ConstTrackContainer, "tracks")
s.addAlgorithm(stage)
s.run()
