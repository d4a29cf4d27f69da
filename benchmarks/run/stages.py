"""What the ODD's quick copy saves ACTS, and for how long dE/dx holds the GIL.

python -m benchmarks.run.stages navigation [--events 2]
python -m benchmarks.run.stages gil [--events 2]
"""

import argparse
import time
from unittest import mock

import acts

import unhelix.acts as ua
from unhelix.acts.chain.clock import StageClock, TimedSequencer
from unhelix.sensor import response

FIELD = acts.ConstantBField(acts.Vector3(0, 0, 2 * acts.UnitConstants.T))


def timed_chain(events, reconstruct):
    """The CPU seconds of each stage, for top pairs with 200 collisions."""
    geometry, clock = ua.getOpenDataDetector().trackingGeometry(), StageClock()
    s = ua.makeSequencer(events, trapFpes=False)
    ua.addSimulation(s, geometry, FIELD, ua.EventSettings(), clock=clock)
    reconstruct(TimedSequencer(s, clock), geometry)
    s.runOnce()
    return clock.seconds


def navigation(events):
    def ckf(s, geometry):
        ua.addHelixSeeding(s, geometry, FIELD)
        ua.addTrackFinding(s, geometry, FIELD)

    quick = timed_chain(events, ckf)
    detector = ua.getOpenDataDetector()
    with mock.patch.object(detector, "_quick", detector.trackingGeometry()):
        plain = timed_chain(events, ckf)
    for stage in ("FATRAS", "CKF"):
        before, after = (1000 * each[stage] / events for each in (plain, quick))
        print(
            f"{stage}: {after:.0f} ms an event for {before:.0f}, {before / after:.2f} times as fast"
        )


def gil(events):
    """An upper limit: all of the stage but the sensor's kernel, though numpy often lets go too."""
    kernel, free = response.kernel.clusters, []

    def clusters(*arguments):
        start = time.thread_time()
        result = kernel(*arguments)
        free.append(time.thread_time() - start)
        return result

    for min_pt in (0.9, 0.3):

        def identify(s, geometry, min_pt=min_pt):
            ua.addHelixTracking(s, geometry, FIELD, minPt=min_pt)
            ua.addDedxPid(s, geometry, FIELD)

        free.clear()
        with mock.patch.object(response.kernel, "clusters", clusters):
            seconds = timed_chain(events, identify)
        held, stages = seconds["DedxPid"] - sum(free), list(seconds)
        after = sum(seconds[name] for name in stages[stages.index("digitisation") + 1 :])
        print(
            f"above {min_pt} GeV: at most {1000 * held / events:.0f} ms an event, which is "
            f"{held / sum(seconds.values()):.1%} of the chain, and {held / after:.0%} of its part "
            "after the digitisation"
        )


if __name__ == "__main__":
    measures = {each.__name__: each for each in (navigation, gil)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--events", type=int, default=2)
    args = parser.parse_args()
    measures[args.measure](args.events)
