"""The radio trigger beside the envelope and the matched filter: the figures of the manual.

python -m benchmarks.radio speed
python -m benchmarks.radio efficiency  # exits with 1 if the hybrid falls behind
python -m benchmarks.radio stream
python -m benchmarks.radio taps
python -m benchmarks.radio drift
python -m benchmarks.radio measured --noise FILE.root --pulses SHOWER ...
"""

import argparse
import os
import sys

from benchmarks.radio.filters import drift, taps
from benchmarks.radio.measured import measured
from benchmarks.radio.stream import stream
from benchmarks.timing import timed
from unhelix import _core
from unhelix.radio import MatchedFilter, Site, Trigger, envelope_peak, simulate
from unhelix.radio.evaluation import evaluate
from unhelix.validation.roc import Roc

VETO_HEIGHTS = (2.9, 3.2, 3.6, 4.0, 4.5)


def speed(trigger, args):
    sample = simulate(Site(), 100_000, 100, seed=args.seed)

    def report(name, score):
        seconds = timed(score, sample.background, repeats=3)[1]
        print(f"{name:20}{len(sample.background) / seconds:12,.0f} traces per CPU second")

    report("envelope", envelope_peak)
    report("matched filter", MatchedFilter(sample.covariance).score)
    report("with veto", MatchedFilter(sample.covariance, veto=True).score)
    for simd in _core.supported_isas():
        os.environ["UNHELIX_SIMD"] = simd
        report(f"hybrid, {simd}", lambda traces: trigger.score(traces, sample.noise_rms))
    counts = sample.background.ravel()  # the seams cost no time
    seconds = timed(lambda x: trigger.stream_scores(x, 30, check=False), counts, repeats=3)[1]
    print(f"{'as a stream':20}{len(counts) / seconds:12,.0f} samples per CPU second")


def efficiency(trigger, args):
    met = []
    for preset in ("quiet", "urban"):
        for transients in (False, True):
            sample = simulate(
                Site(preset, transients), args.traces, args.traces // 4, seed=args.seed
            )
            result = evaluate(trigger, sample)
            print(f"\n{preset}, {'with' if transients else 'without'} transients: {result}")
            # With transients the peer is the best of its vetoes, chosen on these very traces.
            peers = [result.curves["matched filter"]]
            for height in VETO_HEIGHTS if transients else ():
                score = MatchedFilter(sample.covariance, veto=height).score
                peers.append(Roc.of(score(sample.signal), score(sample.background)))
            for rate in result.rates:
                hybrid = result.curves["hybrid"].efficiency_estimate(rate)
                best = max((x.efficiency_estimate(rate) for x in peers), key=lambda x: x.value)
                print(f"at {rate:g}: hybrid {hybrid}, best matched filter {best}")
                if rate == 1e-2:
                    met.append(hybrid.value >= 0.9 * best.value)
            for rate in result.rates if "float" in result.curves else ():
                exact, rounded = (
                    result.curves[x].efficiency_estimate(rate).value for x in ("float", "hybrid")
                )
                met.append(exact - rounded < 0.01)
                print(
                    f"quantisation costs {100 * (exact - rounded):.2f} points at {rate:g}",
                    flush=True,
                )
    sys.exit(not all(met))


if __name__ == "__main__":
    parts = {x.__name__: x for x in (speed, efficiency, stream, taps, drift, measured)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=parts)
    parser.add_argument("--model", help="default: the shipped one")
    parser.add_argument("--traces", type=int, default=1_000_000, help="background traces a site")
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--noise", help="measured noise, with the two horizontal arms first")
    parser.add_argument("--pulses", nargs="+", help="simulated showers")
    parser.add_argument("--steps", type=int, default=1000, help="steps of the site's training")
    args = parser.parse_args()
    parts[args.what](Trigger.load(args.model), args)
