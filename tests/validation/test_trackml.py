import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unhelix.validation.trackml import trackml_score


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 2), st.integers(1, 9)), min_size=1))
def test_score_follows_the_challenges_definition(hits):
    def count(track=None, particle=None):
        return sum(track in (t, None) and particle in (p, None) for t, p, _ in hits)

    good = sum(
        weight
        for t, p, weight in hits
        if t and p >= 0 and count(t, p) > count(track=t) / 2 and count(t, p) > count(particle=p) / 2
    )
    track, particle, weight = np.array(hits).T
    assert trackml_score(track, particle, weight) == pytest.approx(good / weight.sum())


def test_event_of_noise_has_no_score():
    assert trackml_score(np.array([1, 1]), np.array([-1, -1])) is None
