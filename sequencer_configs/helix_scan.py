"""Find the tracks of top pairs among pile-up by the paper's scan of trial helices.

python sequencer_configs/helix_scan.py [EVENTS]
"""

import sys

from unhelix.acts import Chain, ChainSettings

settings = ChainSettings(
    pileup=20,
    method="scan",  # in a script of your own: addHelixSeeding(..., method="scan")
    tracking="fast",
    pid=False,
)


def report(event):
    p = event.particles
    wanted = ((p["pt"] > 1) & (p["n_space_points"] >= 8)).nonzero()[0]
    found = set(wanted) & set(event.tracks["particle"])
    print(f"event {event.number}: found {len(found)} of {len(wanted)} tracks above 1 GeV")


Chain(settings).run(int(sys.argv[1]) if len(sys.argv) > 1 else 5, report)
