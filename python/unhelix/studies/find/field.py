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
from unhelix.validation.matching import hits_per_particle

#: The field is measured on the most central third of about so many particles, from no more than
#: so many events. Further out it may weaken in a way that the detector does not describe.
ENOUGH_PARTICLES, MOST_EVENTS = 2000, 200
#: Softer particles, in GeV, lose too much energy on their way, and may curl.
LEAST_PT = 0.15
#: Energy loss and a field that weakens outward may shift the measurement by this share.
TOLERANCE = 0.05
#: The spread that is granted to a handful of particles, too few to show their own.
_FEW, _SPREAD_OF_FEW = 5, 0.05
#: A measurement with a larger relative error confirms nothing.
_MOST_ERROR = 0.07
#: A weaker field, in T, is not told from none.
_NO_FIELD = 0.05
#: The field is weaker toward the ends if more than half of the outermost particles say so, by this
#: many standard deviations.
_SIGNIFICANT = 3.0


@dataclass(frozen=True)
class Implied:
    """The field at the centre that bends particles as their hits show, in T."""

    value: float
    error: float
    signed: bool  #: the charges are known, and so the field's direction
    #: The lower quartile of the strengths. Energy loss, of electrons above all, only raises them.
    least: float
    #: If it is weaker toward the ends: an |z| in mm, and the strength beyond as a share of `value`.
    weaker: tuple[float, float] | None = None

    def fits(self, field: float) -> bool:
        if not field:  # without charges, scattering alone would pass for a field
            return not self.signed or abs(self.value) <= _NO_FIELD + 3 * self.error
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
    way_out = ". Or pass --no-report to do without truth"
    if implied and not implied.fits(value):
        raise InputError(
            f"the true momenta beside the hits imply a field of {implied}, not {value:g} T: "
            "give the right one with --field (or is --unit wrong, or are momenta not in GeV?)"
            + way_out
            * (not assumed)
        )
    # Three hits cannot check a stated shape, whose radial part also bends forward tracks.
    if implied and implied.weaker and value and detector.uniform_field:
        z, share = implied.weaker
        raise InputError(
            f"the true momenta beside the hits show that the field is not uniform: it is "
            f"{1 - share:.0%} weaker for particles around and beyond |z| = {z:.0f} mm, whose pT "
            f"would come out {1 / share - 1:.0%} too high. Give --field-map, or a detector file "
            f"with a field_profile{way_out}" + ", and give --field" * assumed
        )
    if not assumed:
        source = "from its map" if detector.field_map else "from the detector"
        return source if field is None else "as given"
    if not (implied and implied.signed and implied.error < _MOST_ERROR * implied.value):
        hint = f" (the true momenta suggest {implied})" if implied else ""
        raise InputError(
            f"the field is not known{hint}: give it in tesla with --field, such as --field 2, "
            "or state it in a detector file"
        )
    return "confirmed by the true momenta"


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
    order = np.argsort(depth)
    central = max(len(values) // 3, 2 * _FEW)
    values, outer = (
        values[order[:central]],
        (np.abs(values[order[central:]]), depth[order[central:]]),
    )
    values = values if signed else np.abs(values)
    centre = float(np.median(values))
    spread = 1.48 * float(np.median(np.abs(values - centre)))
    if len(values) < _FEW:
        spread = max(spread, _SPREAD_OF_FEW * abs(centre))
    least = min(float(np.quantile(np.abs(values), 0.25)), abs(centre))
    weaker = _weaker(*outer, (1 - TOLERANCE) * least)
    shape = (weaker[0], weaker[1] / abs(centre)) if weaker else None
    return Implied(centre, 1.25 * spread / math.sqrt(len(values)), signed, least, shape)


def _weaker(
    strengths: NDArray[np.float64], depth: NDArray[np.float64], limit: float
) -> tuple[float, float] | None:
    """The |z| and the median strength of the outermost particles that are mostly under `limit`.

    The particles are in order of rising |z|. Scattering makes as many look weaker as stronger, so
    a count is a safe test. Ever larger groups are tried, since few particles may reach the ends.
    """
    count = 4 * _FEW
    while count <= len(strengths):
        if 2 * np.sum(strengths[-count:] < limit) - count > _SIGNIFICANT * math.sqrt(count):
            return float(depth[-count]), float(np.median(strengths[-count:]))
        count += count // 2
    return None


def _fields(event: Event, detector: Detector) -> NDArray[np.float64]:
    """A row for each particle that goes far enough out: the field, and its hits' mean |z|."""
    assert event.truth
    true, owner, count = event.truth.particles, event.truth.particle, event.truth.n_particles
    pt, charge = np.hypot(true["px"], true["py"]), true.get("charge", np.ones(count))
    chosen = np.flatnonzero(
        (hits_per_particle(owner, count) >= 3) & (pt > LEAST_PT) & (charge != 0)
    )
    chosen = chosen[:: 1 + len(chosen) // (2 * ENOUGH_PARTICLES)]
    if not len(chosen):
        return np.empty((0, 2))
    row = np.full(count + 1, -1)
    row[chosen] = np.arange(len(chosen))
    pt, charge = pt[chosen], charge[chosen]
    helix = helices(event.x, event.y, event.z, row[owner], len(chosen))
    if not len(rows := np.flatnonzero(helix.chord > 0)):
        return np.empty((0, 2))
    rows = rows[helix.chord[rows] >= np.median(helix.chord[rows]) / 3]
    x, y, z = (each[helix.middle[rows]] for each in (event.x, event.y, event.z))
    share = (
        1.0 if detector.uniform_field else detector.field_at(np.hypot(x, y), z)[0] / detector.field
    )
    values = helix.curvature[rows] / curvature_of(pt[rows], charge[rows], share)
    depth = np.bincount(row[owner] + 1, np.abs(event.z))[1:] / helix.n_hits
    return np.column_stack([values, depth[rows]])[np.isfinite(values)]
