"""Find the muons of long-lived particles that decay inside the ODD, among pile-up.

python sequencer_configs/displaced.py [EVENTS]
"""

import sys

from unhelix.acts import Chain, ChainSettings

settings = ChainSettings(
    pileup=50,
    llp="decays",  # 20 particles of 10 GeV with c tau = 50 mm, each to two muons
    llp_count=20,
    llp_mass=10.0,
    llp_ctau=50.0,
    displaced=True,  # in a script of your own: addHelixSeeding(..., displaced=True)
    min_pt=0.9,
    tracking="fast",
    pid=False,
)


def report(event):
    muons = (event.particles["displaced"] & (event.particles["n_space_points"] >= 6)).nonzero()[0]
    found = set(muons) & set(event.tracks["particle"])
    print(f"event {event.number}: found {len(found)} of {len(muons)} muons with 6 space points")


Chain(settings).run(int(sys.argv[1]) if len(sys.argv) > 1 else 5, report)
