"""The chain of `unhelix run` on ttbar + 200 collisions, with a function of your own at its end.

python sequencer_configs/full_chain.py [EVENTS]
"""

import sys

from unhelix.acts import Chain, ChainSettings, makeSequencer

events = int(sys.argv[1]) if len(sys.argv) > 1 else 3


def report(event):
    matched = event.tracks["particle"] >= 0
    print(f"event {event.number}: {len(matched)} tracks, {matched.mean():.1%} of them true")


s = makeSequencer(events)
clock = Chain(ChainSettings(pileup=200, min_pt=0.9)).addTo(s, report)
# ACTS's own stages, such as vertexing on the key "tracks", can follow here.
s.run()

for stage, seconds in clock.seconds.items():
    print(f"{stage:>22} {1000 * seconds / events:8.1f} ms an event")
