"""What an existing ACTS script changes to seed with helices, here on ACTS's GenericDetector.

python sequencer_configs/generic_detector.py [EVENTS]
"""

import sys

import acts
import acts.examples
from acts.examples.reconstruction import CkfConfig, TrackSelectorConfig, addCKFTracks

from unhelix.acts import (
    EventSettings,
    FunctionStage,
    addHelixSeeding,
    addSimulation,
    gaussianSmearing,
    makeSequencer,
    readHandle,
)

detector = acts.examples.GenericDetector(logLevel=acts.logging.WARNING)
geometry = detector.trackingGeometry()
field = acts.ConstantBField(acts.Vector3(0, 0, 2 * acts.UnitConstants.T))

# Your script has its own sequencer, events and digitisation in place of these.
s = makeSequencer(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
widths = {7: (0.015, 0.015), 12: (0.023, 0.35), 16: (0.035, 3.1)}  # pixels, short and long strips
smearing = gaussianSmearing({first + n: each for first, each in widths.items() for n in range(3)})
addSimulation(s, geometry, field, EventSettings(source="gun"), digitizationConfigs=smearing)

# This line takes the place of addSeeding(...) and all its cuts. To keep your own addSeeding and
# its choice of space points, give it instead:
#     seedingAlgorithm=SeedingAlgorithm.PythonCallable,
#     customSeeder=unhelix.acts.helixSeeder, customSeederConfig={"field": 2.0, "min_pt": 0.9}
addHelixSeeding(s, geometry, field, minPt=0.5)

# The rest stays as it is.
selection = TrackSelectorConfig(nMeasurementsMin=7)
finding = CkfConfig(numMeasurementsCutOff=1, seedDeduplication=True, stayOnSeed=True)
addCKFTracks(s, geometry, field, selection, finding)


def report(context):
    print(f"event {context.eventNumber}: {len(tracks(context.eventStore))} tracks from 100 muons")


stage = FunctionStage("report", report)
tracks = readHandle(stage, acts.examples.ConstTrackContainer, "tracks")
s.addAlgorithm(stage)
s.run()
