"""The decay of a heavy long-lived particle as one vertex, though its charm and beauty fly on.

However fast a B hadron is, its daughters miss the place where it was born by about its c tau. So a
cascade is a vertex with the displaced tracks that pass it within about that distance, and with the
other vertices that those tracks belong to.
"""

import numpy as np
from numpy.typing import NDArray

from unhelix.helix import in_track_frame
from unhelix.species import PION_MASS
from unhelix.vertexing.decays import DecaySearch
from unhelix.vertexing.masses import HEAVIEST_HADRON, MOMENTA
from unhelix.vertexing.vertices import Vertices, concatenated

#: The tracks of a cascade miss its first vertex by about this many mm, as one sigma.
BLUR = 0.5
#: Those of a vertex that is too heavy for a hadron are mostly from there, and miss it by this much.
CORE_BLUR = 0.1
#: With the first blur, they pass it within this chi2.
MAX_CHI2 = 40.0
#: A cascade lies at least this many blurs from the beam. Nearer, it cannot be told from the charm
#: and beauty of a collision.
LEAST_BLURS = 4
#: A cascade has at least this many tracks.
LEAST_TRACKS = 4
#: It is heavier than any hadron, and has this share of that mass without any one of its tracks. A
#: nuclear interaction that one stiff track crosses by chance has not.
TRIMMED_SHARE = 0.7
#: It takes the tracks whose log-odds to belong to it are above the first, if those add up to the
#: second.
LEAST_ODDS, LEAST_EVIDENCE = -1.0, 0.0


def hubs(search: DecaySearch, decays: Vertices) -> NDArray[np.intp]:
    """The rows of the decays that a cascade may gather around, the heaviest first."""
    beam = search.terms.beam
    away = np.hypot(decays["x"] - beam.x, decays["y"] - beam.y) > LEAST_BLURS * BLUR
    rows = np.flatnonzero(away & ~decays["v0"])
    return rows[np.argsort(-decays["mass"][rows], kind="stable")]


def merge_cascades(search: DecaySearch, decays: Vertices) -> Vertices:
    """These decays, with one vertex in the place of those of each cascade."""
    whole_pair = search.fit.points_back(decays) & (decays["n_tracks"] == 2)
    columns = {"cascade": np.zeros(len(decays), bool), "n_sharp": decays["n_tracks"]}
    decays = decays.with_columns(columns | {"whole_pair": whole_pair})
    # A cascade that has gathered around a late vertex reaches further tracks from its new place.
    for _ in range(2):
        rows = hubs(search, decays) if search.tracks.bent else np.zeros(0, np.intp)
        merged = _gathered(search, decays, rows) if len(rows) else None
        if merged is None:
            break
        decays = merged
    return decays.without("n_sharp", "whole_pair")


def _gathered(search: DecaySearch, decays: Vertices, rows: NDArray[np.intp]) -> Vertices | None:
    passes, terms = search.passes(decays.take(rows), BLUR, MAX_CHI2)
    belongs = search.log_odds("joins_cascade", terms)
    # The other B of a pair from the beam, followed backwards, passes this one too.
    beam, tracks, at = search.terms.beam, passes["track"], rows[passes["vertex"]]
    ahead = in_track_frame(decays["x"][at] - beam.x, decays["y"][at] - beam.y, passes["phi"])[0]
    miss = beam.miss(search.tracks["d0"][tracks], search.tracks["phi"][tracks])
    likely = (belongs > LEAST_ODDS) & ((ahead > 0) | (np.abs(miss) > 2 * BLUR))
    hub, track, belongs = rows[passes["vertex"][likely]], passes["track"][likely], belongs[likely]
    phi = passes["phi"][likely]
    owner = np.full(len(search.tracks), -1)
    owner[decays["tracks"]] = decays.rows
    momenta = np.zeros((3, len(owner)))
    momenta[:, decays["tracks"]] = [decays[name] for name in MOMENTA]
    used, gone = np.zeros(len(owner), bool), np.zeros(len(decays), bool)
    groups, seeds = [], []
    for row in rows[np.isin(rows, hub)].tolist():
        if gone[row]:
            continue
        offered = np.flatnonzero((hub == row) & ~used[track])
        loose = offered[owner[track[offered]] < 0]
        others, counts = np.unique(owner[track[offered]], return_counts=True)
        others = others[
            (others >= 0) & (2 * counts >= decays["n_tracks"][others]) & ~decays["v0"][others]
        ]
        others = others[~gone[others] & ~_are_rivals(decays, row, others)]
        parts = [decays.tracks_of(each) for each in (row, *others)]
        members = np.concatenate([*parts, track[loose]])
        if len(members) < max(LEAST_TRACKS, len(parts[0]) + 1):
            continue
        slope = np.sinh(search.tracks["eta"][track[loose]])
        heading = np.array([np.cos(phi[loose]), np.sin(phi[loose]), slope])
        momenta[:, track[loose]] = search.tracks["pt"][track[loose]] * heading
        evidence = belongs[offered][np.isin(track[offered], members)].sum()
        if _is_heavy(momenta[:, members]) and evidence >= LEAST_EVIDENCE:
            used[members], gone[row], gone[others] = True, True, True
            groups.append(members)
            seeds.append(row)
    return (
        concatenated([decays.where(~gone), _fitted(search, decays, groups, seeds)])
        if groups
        else None
    )


def _are_rivals(decays: Vertices, row: int, others: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which are decays of other particles, whose tracks only happen to pass this one.

    So are two pairs that each point back, and two distant vertices that are too heavy for hadrons.
    """
    apart = np.linalg.norm(decays.positions[others] - decays.positions[row], axis=1)
    heavy = (decays["mass"][others] > HEAVIEST_HADRON) & (apart > LEAST_BLURS * BLUR)
    return np.asarray(heavy | (decays["whole_pair"][others] & decays["whole_pair"][row]))


def _is_heavy(momenta: NDArray[np.float64]) -> bool:
    each = np.vstack([np.sqrt((momenta**2).sum(axis=0) + PION_MASS**2), momenta])
    sums = each.sum(axis=1, keepdims=True) - np.pad(each, ((0, 0), (1, 0)))
    mass, *trimmed = np.sqrt(np.abs(sums[0] ** 2 - (sums[1:] ** 2).sum(axis=0)))
    return bool(mass > HEAVIEST_HADRON and min(trimmed) > TRIMMED_SHARE * HEAVIEST_HADRON)


def _fitted(
    search: DecaySearch, decays: Vertices, groups: list[NDArray[np.intp]], seeds: list[int]
) -> Vertices:
    sharp = (decays["n_sharp"] * (decays["mass"] > HEAVIEST_HADRON))[seeds]
    blurs = [
        np.where(np.arange(len(group)) < n, CORE_BLUR, BLUR)
        for group, n in zip(groups, sharp, strict=True)
    ]
    offsets = np.cumsum([0, *map(len, groups)])
    starts = decays.positions[seeds].ravel()
    fitted = search.fit.groups(offsets, np.concatenate(groups), starts, np.concatenate(blurs))
    no = np.zeros(len(groups), bool)
    columns = {"log_odds": decays["log_odds"][seeds], "v0": no, "whole_pair": no, "cascade": ~no}
    return fitted.with_columns(columns | {"n_sharp": sharp})
