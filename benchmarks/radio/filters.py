"""What the notch filter decides: how long it must be, and how far the lines may drift."""

import numpy as np

from unhelix.errors import InputError
from unhelix.radio import Site, envelope_peak, notch, simulate
from unhelix.radio.batches import record_covariance
from unhelix.validation.roc import Roc


def taps(trigger, args):
    """The envelope's peak behind the best linear filter of each length, without any network."""
    covariance = record_covariance(simulate(Site(), 40_000, 100, split="train", seed=args.seed))
    test = simulate(Site(), 20_000, 20_000, seed=args.seed)
    for count in (7, 15, 31, 63, 127, 191):
        matrix = notch.design(covariance, count, drift=0).matrix(128)
        roc = Roc.of(*(envelope_peak(x @ matrix) for x in (test.signal, test.background)))
        print(f"{count:3} taps: AUC {roc.auc:.3f}")


def drift(trigger, args):
    for shift in (0, 0.1, -0.2, 0.2, 0.3, 0.4):
        site = Site(lines=np.add(Site().lines, shift))
        sample = simulate(site, 50_000, 10_000, seed=args.seed)
        scores = (trigger.score(x, 30, check=False) for x in (sample.signal, sample.background))
        try:
            trigger.refuse_other_lines(sample.background)
            verdict = "accepted"
        except InputError:
            verdict = "refused"
        print(f"{shift:+.1f} MHz: {Roc.of(*scores).efficiency_at(1e-2):.1%} at 1e-2, {verdict}")
