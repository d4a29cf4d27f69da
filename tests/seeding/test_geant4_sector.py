"""Efficiency and fakes in a seventh of a Geant4 event of ttbar + 200 in the ODD.

`python -m benchmarks.geant4.sector` makes the file. Nothing is tuned or trained on its event.
"""

from pathlib import Path

import numpy as np
import pytest

import unhelix
from unhelix.validation import match

with np.load(Path(__file__).with_name("geant4_sector.npz")) as file:
    SECTOR = dict(file)
#: The particles within |eta| = 3 that left no hit outside the sector.
INSIDE = SECTOR["whole"] & (abs(SECTOR["eta"]) < 3)
PRIMARY = INSIDE & SECTOR["primary"] & (SECTOR["n_hits"] >= 8)
SECONDARY = INSIDE & ~SECTOR["primary"] & (SECTOR["n_hits"] >= 6)
PT = SECTOR["pt"]


@pytest.mark.parametrize(
    ("settings", "counted", "least_efficiency", "most_fakes"),
    [
        ({}, PRIMARY & (PT > 1), 0.975, 0.025),
        ({"min_pt": 0.2}, PRIMARY & (PT > 0.25) & (PT < 0.9), 0.9, 0.025),
        ({"displaced": True}, SECONDARY & (PT > 1), 0.75, 0.035),
        (
            {"displaced": True, "min_pt": 0.3},
            SECONDARY & SECTOR["strange_daughter"] & (PT > 0.4),
            0.7,
            0.04,
        ),
    ],
    ids=["prompt", "soft", "displaced", "soft daughters of strange particles"],
)
def test_efficiency_and_fakes(settings, counted, least_efficiency, most_fakes):
    tracks = unhelix.Seeder(unhelix.detectors.odd(), **settings).search(*SECTOR["microns"] / 1000)
    verdict = match(tracks.offsets, tracks.hits, SECTOR["particle"], len(PT))
    assert verdict.found[counted].mean() > least_efficiency
    assert verdict.fake.mean() < most_fakes
    assert verdict.duplicate.mean() < 0.015
    assert tracks.n_capped == 0
