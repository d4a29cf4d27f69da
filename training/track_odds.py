"""Train the network behind a track's `probability`, and write its weights for the next build.

It learns from the ODD alone, so that every other detector is a test. `track_samples` varies the
events. The finder uses the network to settle hits between iterations, so after a large change
train, rebuild and train again.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from training.track_samples import SEED, Case, cases, from_acts
from unhelix import Seeder
from unhelix._core.seeder import EVIDENCE
from unhelix.storage import modelfile
from unhelix.validation import match

#: The hidden units. resolution/vectorised/network.cpp has room for this many.
HIDDEN = 48
#: Tracks that the odds alone put beyond doubt are most of all, and only this share is kept.
SURE_SHARE = 0.15
WEIGHTS = Path(__file__).parents[1] / "cpp/src/tracking/resolution/probability.json"


def labelled(case: Case) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each event's evidence, and whether its tracks are one particle's."""
    seeder = Seeder(case.detector, min_probability=0, **case.settings)
    for event in case.events:
        if len(found := seeder.search(*event.xyz)):
            verdict = match(found.offsets, found.hits, event.owners, len(event.particles["pt"]))
            yield seeder._kernel.evidence(*event.xyz).reshape(len(found), -1), ~verdict.fake


def save(network: MLPClassifier, provenance: dict) -> None:
    """Write the weights by the names of their inputs, without the units that are dead."""
    (inputs, output), (hidden_bias, (output_bias,)) = network.coefs_, network.intercepts_
    alive = abs(output[:, 0]) * abs(inputs).max(axis=0) > 1e-4

    def kept(values: np.ndarray) -> np.ndarray:
        return values[alive].astype(float).round(4)

    content = {
        "inputs": {name: kept(row) for name, row in zip(EVIDENCE, inputs, strict=True)},
        "hidden_bias": kept(hidden_bias),
        "output": kept(output[:, 0]),
        "output_bias": round(float(output_bias), 4),
    }
    modelfile.save(WEIGHTS, "track probability", 1, content, provenance=provenance, overwrite=True)


def train(samples: dict) -> None:
    rows = [each for case in cases(samples) for each in labelled(case)]
    evidence, real = map(np.concatenate, zip(*rows, strict=True))
    share = np.where(real & (evidence[:, EVIDENCE.index("odds")] > 1), SURE_SHARE, 1)
    kept = np.random.default_rng(SEED).random(len(real)) < share
    network = MLPClassifier(HIDDEN, alpha=0.01, batch_size=512, warm_start=True, random_state=SEED)
    warnings.simplefilter("ignore", ConvergenceWarning)
    for rate, epochs in ((5e-3, 60), (5e-4, 30)):
        network.set_params(learning_rate_init=rate, max_iter=epochs, n_iter_no_change=epochs)
        network.fit(evidence[kept], real[kept], sample_weight=1 / share[kept])
    about = {"tracks": len(real), "fakes": int(np.sum(~real)), "loss": round(network.loss_, 4)}
    save(network, {"command": "python -m training.track_odds", "seed": SEED} | about)
    print(about)


if __name__ == "__main__":
    train(from_acts())
