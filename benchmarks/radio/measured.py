"""The trigger on measured noise, with one polarisation and with two.

The first half of the records trains the site's model and whitens the matched filter. The second
half tests both, so they share no sample with it.
"""

import numpy as np

from unhelix.radio import MatchedFilter, Recording, Training, band, envelope_peak, simulate
from unhelix.radio.files import read_pulses, read_recordings
from unhelix.radio.measured import MeasuredNoise
from unhelix.radio.scanning import antenna_scores
from unhelix.validation.roc import Roc

ANGLES = np.linspace(0, np.pi, 12, endpoint=False)


def report(title, scorers, signal, background):
    """The triggers see the same traces, so their differences are surer than their own figures."""
    print(f"\n{title}: {len(background)} background traces")
    scores = {name: (score(signal), score(background)) for name, score in scorers.items()}

    def placements(loud, quiet):
        return 1 - np.searchsorted(np.sort(loud), quiet) / len(loud)

    for name, pair in scores.items():
        roc, lead = Roc.of(*pair), placements(*pair) - placements(*scores["matched filter"])
        print(
            f"{name:22} AUC {roc.auc_estimate()}, {lead.mean():+.4f} +- "
            f"{1.96 * lead.std() / len(lead) ** 0.5:.4f} on the matched filter's; "
            f"at 1e-2 {roc.efficiency_estimate(1e-2)}"
        )


def measured(trigger, args):
    from unhelix.radio.training import train

    (recording,) = read_recordings(args.noise)
    (rows,) = recording.antennas()
    early, late = (recording.records[part] for part in np.array_split(rows, 2))
    sources = [
        MeasuredNoise([Recording(x.reshape(-1, x.shape[-1]), np.arange(x[..., 0].size))])
        for x in (early, late)
    ]
    # The site's model trains on generated pulses, so that every simulated shower is left to test.
    training = simulate(sources[0], 100_000, 20_000, split="train", seed=args.seed)
    own = train([training], settings=Training(steps=args.steps), comparisons=False)
    test = simulate(
        sources[1], sources[1].disjoint(), 40_000, showers=read_pulses(args.pulses), seed=args.seed
    )
    matched = MatchedFilter(training.covariance).score
    models = {"shipped model": trigger, "trained for the site": own}

    scorers = {"matched filter": matched, "envelope": envelope_peak}
    scorers |= {
        name: lambda x, m=model: m.score(x, 30, check=False) for name, model in models.items()
    }
    report("One polarisation", scorers, test.signal, test.background)

    # The same pulses in the two horizontal arms, at any angle. The SNR is that of the stronger.
    rng = np.random.default_rng(args.seed)
    quiet = 30 * late[:, :2].reshape(len(late), 2, -1, band.SAMPLES).swapaxes(1, 2)
    quiet = quiet.reshape(-1, 2, band.SAMPLES)
    angle = rng.uniform(0, 2 * np.pi, (len(test.pulses), 1))
    arms = np.hstack([np.cos(angle), np.sin(angle)])
    arms /= np.abs(arms).max(axis=1, keepdims=True)
    loud = rng.choice(quiet, len(arms)) + arms[..., None] * test.pulses[:, None]

    def coherent(traces):
        return np.max(
            [matched(np.cos(x) * traces[:, 0] + np.sin(x) * traces[:, 1]) for x in ANGLES], 0
        )

    def combined(traces, model):
        records = traces.reshape(-1, band.SAMPLES).astype(np.float32) / 30
        numbers = np.arange(len(records))
        return antenna_scores(model, Recording(records, numbers, entries=numbers // 2))

    scorers = {"matched filter": coherent}
    scorers |= {name: lambda x, m=model: combined(x, m) for name, model in models.items()}
    scorers["site, arms separately"] = lambda x: np.maximum(
        *(own.score(x[:, i], 30, check=False) for i in range(2))
    )
    report("Two polarisations", scorers, loud, quiet)
