from types import SimpleNamespace

import numpy as np
import pytest

from unhelix.pixelfilter import trainer
from unhelix.pixelfilter.metrics import at_threshold, thresholds
from unhelix.pixelfilter.spectrum import TRACKED
from unhelix.pixelfilter.training import TrainingSettings
from unhelix.pixelfilter.working_points import signal_weights
from unhelix.studies.filter_samples import Source, simulate_clusters


def test_the_weights_give_the_signals_mean_of_a_line_in_the_squared_curvature():
    pt = np.abs(TRACKED.sample(5000, np.random.default_rng(0)))
    pt, stiff = pt[pt > 0.5], pt[pt > 2]
    expected = np.average(0.9 - 0.05 / stiff**2, weights=TRACKED.weights(stiff))
    assert signal_weights(pt) @ (0.9 - 0.05 / pt**2) == pytest.approx(expected)
    assert signal_weights(np.full(4, 10.0)).tolist() == [0.25] * 4


def test_a_small_sample_sets_the_cut_better_than_its_few_stiff_clusters_would():
    truth = simulate_clusters(10_000, spectrum=TRACKED.with_bands(0, 0.05, 0.95), seed=1)
    pool, settings = simulate_clusters(60_000, seed=2), TrainingSettings(support_vectors=32)
    kept, stated = [], []
    for start in range(0, len(pool) - 4499, 4500):
        training, held_out = pool[start : start + 3000], pool[start + 3000 : start + 4500]
        samples = SimpleNamespace(source=Source(), training=training, calibration=held_out)
        model = trainer.train(samples, settings)
        plain = thresholds(model.score(held_out.profile, held_out.y0), held_out.pt, 0.917)
        scores = model.score(truth.profile, truth.y0)
        cuts = model.threshold(0.917), plain
        kept.append([at_threshold(scores, truth.pt, cut)["efficiency"] for cut in cuts])
        stated.append(np.sqrt(0.917 * 0.083 / model.provenance["effective_clusters"]))
    ours, plain = np.sqrt(np.mean((np.array(kept) - 0.917) ** 2, axis=0))
    assert ours < 0.6 * plain
    assert ours < 2 * np.mean(stated)
