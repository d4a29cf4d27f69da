"""The field is never guessed: it is stated, or the true momenta beside the hits confirm it.

Truth only accepts or refuses a value here. It never sets one.
"""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from unhelix.detectors import Detector
from unhelix.errors import InputError
from unhelix.helix import curvature_of
from unhelix.io.event import Event
from unhelix.io.hits import HitFiles
from unhelix.studies.find.helices import helices

#: The field is measured on the most central third of about so many particles, from no more than
#: so many events. Further out it may weaken in a way that the detector does not describe.
ENOUGH_PARTICLES, MOST_EVENTS = 600, 200
#: Softer particles, in GeV, lose too much energy on their way, and may curl.
LEAST_PT = 0.15
#: Energy loss and a field that weakens outward may shift the measurement by this share.
TOLERANCE = 0.05
#: The spread that is granted to a handful of particles, too few to show their own.
_FEW, _SPREAD_OF_FEW = 5, 0.05
#: A measurement with a larger relative error confirms nothing.
_MOST_ERROR = 0.07


@dataclass(frozen=True)
class Implied:
    """The field at the centre that bends particles as their hits show, in T."""

    value: float
    error: float
    signed: bool  #: the charges are known, and so the field's direction
    #: The lower quartile of the strengths. Energy loss, of electrons above all, only raises them.
    least: float
    #: The upper quartile of the strengths for the least central third, as a share of `least`.
    far_share: float = 1.0

    def fits(self, field: float) -> bool:
        margin = TOLERANCE * abs(field) + 3 * self.error
        same_way = not self.signed or self.value * field > -3 * self.error * abs(field)
        return same_way and self.least - margin <= abs(field) <= abs(self.value) + margin

    def __str__(self) -> str:
        return f"{self.value:.1f} T" + " of either sign" * (not self.signed)


def settle_field(hits: HitFiles, detector: Detector, field: float | None, check: bool) -> str:
    """Say where the field comes from. Raises `InputError` if from nowhere, or if truth denies it.

    Args:
        hits: the input.
        detector: which may state a field.
        field: the user's own value in T, if any.
        check: whether to hold a stated field against the truth.
    """
    assumed = field is None and detector.field_assumed and detector.field == Detector.field
    value = detector.field if field is None else field
    implied = implied_field(hits, detector) if check or assumed else None
    if implied and not implied.fits(value):
        raise InputError(
            f"the true momenta beside the hits imply a field of {implied}, not {value:g} T: "
            "give the right one with --field (or is --unit wrong, or are momenta not in GeV?)"
            + ". Or pass --no-report to do without truth"
            * (not assumed)
        )
    shape = ""
    # Three hits cannot check a stated shape, whose radial part also bends forward tracks.
    if implied and detector.uniform_field and implied.far_share < 1 - TOLERANCE:
        shape = (
            f", but truth shows it {1 - implied.far_share:.0%} or more weaker at large |z|: "
            "pT is too high there until a detector file gives field_profile or field_map"
        )
    if not assumed:
        return ("from the detector" if field is None else "as given") + shape
    if not (implied and implied.signed and implied.error < _MOST_ERROR * implied.value):
        hint = f" (the true momenta suggest {implied})" if implied else ""
        raise InputError(
            f"the field is not known{hint}: give it in tesla with --field, such as --field 2, "
            "or state it in a detector file"
        )
    return "confirmed by the true momenta" + shape


def implied_field(hits: HitFiles, detector: Detector) -> Implied | None:
    """Measured on the first events, or None if they have no true momenta."""
    found: list[NDArray[np.float64]] = []
    signed = True
    for event in hits.read(islice(hits.with_truth(), MOST_EVENTS), labels=False):
        assert event.truth
        if event.truth.particles:
            found.append(_fields(event, detector))
            signed &= "charge" in event.truth.particles
        elif event.truth.n_particles:
            break  # there is no particle file
        if sum(map(len, found)) >= ENOUGH_PARTICLES:
            break
    values, depth = np.concatenate([np.empty((0, 2)), *found]).T
    if not len(values):
        return None
    values, third = values[np.argsort(depth)], len(values) // 3
    values, far = values[: max(third, 2 * _FEW)], np.abs(values[-third:])
    values = values if signed else np.abs(values)
    centre = float(np.median(values))
    spread = 1.48 * float(np.median(np.abs(values - centre)))
    if len(values) < _FEW:
        spread = max(spread, _SPREAD_OF_FEW * abs(centre))
    least = min(float(np.quantile(np.abs(values), 0.25)), abs(centre))
    share = float(np.quantile(far, 0.75)) / least if third >= 4 * _FEW and least else 1.0
    return Implied(centre, 1.25 * spread / math.sqrt(len(values)), signed, least, share)


def _fields(event: Event, detector: Detector) -> NDArray[np.float64]:
    """A row for each particle that goes far enough out: the field, and the |z| where it was met."""
    assert event.truth
    true, helix = event.truth.particles, helices(event.x, event.y, event.z, event.truth)
    pt, charge = np.hypot(true["px"], true["py"]), true.get("charge", np.ones(len(helix.chord)))
    rows = np.flatnonzero((helix.n_hits >= 3) & (pt > LEAST_PT) & (charge != 0) & (helix.chord > 0))
    if not len(rows):
        return np.empty((0, 2))
    rows = rows[helix.chord[rows] >= np.median(helix.chord[rows]) / 2]
    x, y, z = (each[helix.middle[rows]] for each in (event.x, event.y, event.z))
    share = (
        1.0 if detector.uniform_field else detector.field_at(np.hypot(x, y), z)[0] / detector.field
    )
    values = helix.curvature[rows] / curvature_of(pt[rows], charge[rows], share)
    return np.column_stack([values, np.abs(z)])[np.isfinite(values)]
