import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

from unhelix import pid, sensor

TRACKS = st.lists(st.lists(st.floats(0.1, 50), max_size=24), min_size=1, max_size=6)


def kept(hits):
    return hits[: max(len(hits) - 1, 1)]


@pytest.mark.parametrize(
    ("estimator", "by_hand"),
    [
        (pid.mean, np.mean),
        (pid.truncated_mean, lambda h: kept(h).mean()),
        (
            lambda x: pid.truncated_mean(x, fraction=0.4),
            lambda h: h[: len(h) - 2 * len(h) // 5].mean(),
        ),
        (lambda x: pid.threshold_mean(x, 3), lambda h: h[h <= max(3, h[0])].mean()),
        (pid.truncated_variance, lambda h: kept(h).var()),
        (lambda x: pid.mean_minus_variance(x, 1.2), lambda h: kept(h).mean() - 1.2 * kept(h).var()),
        (pid.harmonic_mean, lambda h: np.mean(h**-2.0) ** -0.5),
        (
            lambda x: pid.l_estimator(x, [3, -1]),
            lambda h: np.quantile(h, [0.25, 0.75], method="hazen") @ [3, -1],
        ),
    ],
)
@given(tracks=TRACKS)
def test_estimators_follow_their_definitions(estimator, by_hand, tracks):
    expected = [by_hand(np.sort(hits)) if hits else np.nan for hits in tracks]
    np.testing.assert_allclose(estimator(tracks), expected, atol=1e-9)


def test_every_form_of_input_gives_the_same():
    nan = np.nan
    forms = [
        [[1, 2, 9], [], [4]],
        ak.Array([[9.0, None, 1, 2], None, [4, 0, -1, np.inf]]),
        ak.Array([[7], [1, 2, 9], [], [4]])[1:],
        np.array([[1, 2, 9], [nan, nan, nan], [nan, 4, nan]], dtype=np.float32),
        np.array([np.array([1, 2, 9.0]), np.array([]), np.array([4.0])], dtype=object),
    ]
    for form in forms:
        np.testing.assert_array_equal(pid.truncated_mean(form), [1.5, nan, 4])
    assert pid.truncated_mean([1, 2, 9]) == 1.5
    assert pid.truncated_mean(ak.Array([[[1, 2, 9]], [], [[4], [5, 6]]])).to_list() == [
        [1.5],
        [],
        [4, 5],
    ]
    assert len(pid.truncated_mean(np.empty((0, 4)))) == 0


def test_ties_go_only_if_asked():
    tracks = [[1, 3, 5, 5], [5, 5]]
    np.testing.assert_array_equal(pid.truncated_mean(tracks), [3, 5])
    np.testing.assert_array_equal(pid.truncated_mean(tracks, drop_ties=True), [2, np.nan])


def test_eighty_pairs_a_micron_in_the_papers_units():
    assert pid.dedx(16_000, 0.2) == pytest.approx(80 * 3.6e-6 * 1e4 / 2.329)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pid.truncated_mean([[1]], 0.3), "drop must be a whole number"),
        (lambda: pid.truncated_mean([[1]], fraction=1), "fraction must be"),
        (lambda: pid.threshold_mean([[1]], 0), "threshold must be positive"),
        (lambda: pid.mean([["a"]]), "list of numbers"),
        (lambda: pid.mean(ak.Array([[{"q": 1}]])), "numbers"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_roc_area_is_scikit_learns_with_ties():
    rng = np.random.default_rng(0)
    signal, background = rng.poisson(5, 300), rng.poisson(3, 500)
    expected = roc_auc_score(np.arange(800) < 300, np.append(signal, background))
    assert pid.Roc.of(signal, background).auc == pytest.approx(expected)
    assert pid.Roc.of(np.arange(10) + 5.5, np.arange(10)).mistag_at(0.85) == pytest.approx(0.3)


def ragged_sample(seed, n=3000):
    counts = np.random.default_rng(seed).integers(3, 7, n)
    species = np.resize(["pion", "kaon"], n)
    charge = sensor.simulate("atlas-pixel", species.repeat(counts), 0.7, seed=seed).charge
    return ak.unflatten(pid.dedx(charge, 0.2), counts), species


@pytest.mark.parametrize(
    "estimator",
    [
        pid.LEstimator(),
        pid.ThresholdMean(),
        pid.MeanMinusVariance(),
        pid.DedxNetwork(),
        pid.DedxNetwork("moments"),
    ],
    ids=repr,
)
def test_trained_estimators_beat_the_truncated_mean_on_other_tracks(estimator):
    fitted = clone(estimator).fit(*ragged_sample(1))
    dedx, species = ragged_sample(2)
    baseline = roc_auc_score(species == "kaon", pid.truncated_mean(dedx))
    assert roc_auc_score(species, fitted.decision_function(dedx)) > baseline
    assert fitted.score(dedx, species) > 0.85
    assert np.isnan(fitted.predict_proba([[], [1.0]])).tolist() == [[True, True], [False, False]]
    with pytest.raises(ValueError, match="without hits"):
        fitted.predict([[]])


def test_l_estimator_weighs_the_low_hits_and_cross_validates():
    dedx, species = ragged_sample(3)
    fitted = pid.LEstimator(4).fit(dedx, species)
    assert fitted.weights_[:2].sum() > 0.85
    by_weights = pid.l_estimator(dedx, fitted.weights_)
    assert np.corrcoef(by_weights, fitted.decision_function(dedx))[0, 1] == pytest.approx(-1)
    assert (
        cross_val_score(pid.LEstimator(), dedx.to_list(), species, cv=2, scoring="roc_auc").min()
        > 0.93
    )
