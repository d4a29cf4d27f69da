"""The standard histograms of track finding and fitting, and the figures read from them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.helix import perigee, wrapped
from unhelix.validation.histograms import PT, Axis, Histograms, axis, centre_and_width
from unhelix.validation.matching import MAX_ETA, Matching

Columns = Mapping[str, NDArray[Any]]
Floats = NDArray[np.float64]


def eta_axis(max_eta: float = MAX_ETA, width: float = 0.2) -> Axis:
    """Even bins from -3 to 3, or to the whole number beyond a larger `max_eta`."""
    reach = np.ceil(max(max_eta, MAX_ETA))
    return axis("η", np.linspace(-reach, reach, round(2 * reach / width) + 1))


PHI = axis("φ [rad]", np.linspace(-np.pi, np.pi, 25))
RADIUS = axis(
    "production radius [mm]",
    [0, 1, 10, 25, 50, 75, 100, 150, 200, 250, 300, 400, 500, 700, 1000, 1500, 3000],
)
D0 = axis("|d0| [mm]", [0, 0.5, 2, 5, 10, 25, 50, 100, 150, 200, 300, 500, 1000, 3000])
#: The tracks' own figures.
QUALITY = {
    "n_hits": axis("hits", np.arange(-0.5, 251)),
    "n_holes": axis("holes", np.arange(-0.5, 31)),
    "chi2_per_ndf": axis("χ² / ndf", np.linspace(0, 10, 101)),
}
#: What can be shown of tracks without truth. A plot spans the bins that are filled.
SPECTRA = {
    "pt": PT,
    "eta": eta_axis(7),
    "phi": PHI,
    "d0": axis("d0 [mm]", np.linspace(-3, 3, 151)),
    "z0": axis("z0 [mm]", np.linspace(-1000, 1000, 501)),
    "t0": axis("t0 [ns]", 0.05 * np.sinh(np.linspace(-9, 9, 181))),
    "probability": axis("probability", np.linspace(0, 1.02, 52)),
}


def _residual_axis(label: str, finest: float) -> Axis:
    """Bins that widen away from zero: resolutions vary a hundredfold across a detector."""
    return axis(label, finest * np.sinh(np.linspace(-8, 8, 161)))


RESIDUALS = {
    "pt": _residual_axis("ΔpT / pT", 1e-3),
    "d0": _residual_axis("Δd0 [mm]", 1e-2),
    "z0": _residual_axis("Δz0 [mm]", 2e-2),
    "phi": _residual_axis("Δφ [rad]", 1e-4),
    "theta": _residual_axis("Δθ [rad]", 1e-4),
}
PULLS = {
    name: axis(f"pull of {label}", np.linspace(-6, 6, 121))
    for name, label in {"d0": "d0", "z0": "z0", "phi": "φ", "theta": "θ", "qop": "q/p"}.items()
}


def _rows(columns: Columns, rows: NDArray[Any]) -> dict[str, Floats]:
    return {name: np.asarray(column)[rows] for name, column in columns.items()}


def _parameters(track: Columns) -> dict[str, Floats]:
    return {name: track[name] for name in ("pt", "d0", "z0", "phi")} | {
        "theta": 2 * np.arctan(np.exp(-track["eta"])),
        "qop": track["charge"] / (track["pt"] * np.cosh(track["eta"])),
    }


def _fill_fit(
    histograms: Histograms,
    tracks: Columns,
    truth: Columns,
    pt_threshold: float,
    prefix: str,
    eta: Axis,
) -> None:
    fitted, true = _parameters(tracks), _parameters(truth)
    residuals = {name: fitted[name] - true[name] for name in fitted}
    residuals["phi"] = wrapped(residuals["phi"])
    residuals["pt"] = residuals["pt"] / truth["pt"]
    hard = truth["pt"] > pt_threshold
    for name, along in RESIDUALS.items():
        stem, values = f"{prefix}residual_{name}", residuals[name]
        histograms.fill(f"{stem}_vs_pt", (PT, truth["pt"]), (along, values))
        histograms.fill(f"{stem}_vs_eta", (eta, truth["eta"][hard]), (along, values[hard]))
    for name, along in PULLS.items():
        if (sigma := tracks.get(f"sigma_{name}")) is not None:
            pulls = residuals[name] / np.where(sigma > 0, sigma, np.nan)
            histograms.fill(f"{prefix}pull_{name}", (along, pulls[hard]))
            histograms.fill(f"{prefix}pull_{name}_vs_pt", (PT, truth["pt"]), (along, pulls))


def fill_quality(histograms: Histograms, tracks: Columns, prefix: str = "") -> None:
    """Fill those of `QUALITY` that the tracks' n_hits, n_holes, chi2 and ndf give."""
    own = {name: tracks[name] for name in QUALITY if name in tracks}
    if "chi2" in tracks and "ndf" in tracks:
        own["chi2_per_ndf"] = tracks["chi2"] / np.where(tracks["ndf"] > 0, tracks["ndf"], np.nan)
    for name, values in own.items():
        histograms.fill(f"{prefix}{name}", (QUALITY[name], values))


def fill_spectra(histograms: Histograms, tracks: Columns) -> None:
    """Add some tracks to `track_pt` and the other `SPECTRA`, and to the `QUALITY`."""
    for name in (name for name in SPECTRA if name in tracks):
        histograms.fill(f"track_{name}", (SPECTRA[name], tracks[name]))
    fill_quality(histograms, tracks)


def fill_tracking(
    histograms: Histograms,
    tracks: Columns,
    particles: Columns,
    matching: Matching,
    wanted: NDArray[np.bool_],
    *,
    field: float = 2.0,
    pt_threshold: float = 1.0,
    prefix: str = "",
    residuals: bool = True,
    max_eta: float = MAX_ETA,
) -> None:
    """Add one event. Efficiency counts the `wanted` particles; the other rates count all tracks.

    `tracks` has pt, eta, phi, d0, z0 and charge; for pulls sigma_d0, sigma_z0, sigma_phi,
    sigma_theta and sigma_qop; and may have n_hits, n_holes, chi2 and ndf. `particles` has pt, eta
    and phi, and for all that involves the perigee charge, vx, vy and vz. Efficiency, wrong charges,
    residuals and pulls are for particles above `pt_threshold`, unless they are binned in pT.
    """
    names = ("pt", "eta", "phi", "charge", "vx", "vy", "vz")
    truth = {name: particles[name] for name in names if name in particles}
    eta, coarse_eta = eta_axis(max_eta), eta_axis(max_eta, 0.5)
    with_vertices = len(truth) == len(names)

    counted = np.flatnonzero(wanted)
    pt = np.asarray(truth["pt"])[counted]
    histograms.fill_rate(f"{prefix}efficiency_vs_pt", (PT, pt), matching.found[counted])
    counted = counted[pt > pt_threshold]
    hard = _rows(truth, counted)
    columns = {"eta": (eta, hard["eta"]), "phi": (PHI, hard["phi"])}
    if with_vertices:
        columns["radius"] = (RADIUS, np.hypot(hard["vx"], hard["vy"]))
        columns["d0"] = (D0, np.abs(perigee(hard, field)["d0"]))
    for name, column in columns.items():
        histograms.fill_rate(f"{prefix}efficiency_vs_{name}", column, matching.found[counted])

    for name, along in {"eta": eta, "pt": PT, "phi": PHI, "d0": D0}.items():
        column = (along, np.abs(tracks[name]) if name == "d0" else tracks[name])
        histograms.fill_rate(f"{prefix}fake_rate_vs_{name}", column, matching.fake)
        histograms.fill_rate(f"{prefix}duplicate_rate_vs_{name}", column, matching.duplicate)

    if not residuals:
        return
    fill_quality(histograms, tracks, prefix)

    matched = np.flatnonzero((matching.particle >= 0) & ~matching.duplicate)
    matched = matched[wanted[matching.particle[matched]]]
    true = _rows(truth, matching.particle[matched])
    used = ("pt", "eta", "phi", "d0", "z0", "charge", *(f"sigma_{name}" for name in PULLS))
    fitted = _rows({name: tracks[name] for name in used if name in tracks}, matched)
    if "charge" in true and field:
        wrong, above = fitted["charge"] * true["charge"] < 0, true["pt"] > pt_threshold
        histograms.fill_rate(f"{prefix}wrong_charge_vs_pt", (PT, true["pt"]), wrong)
        column = (eta, true["eta"][above])
        histograms.fill_rate(f"{prefix}wrong_charge_vs_eta", column, wrong[above])
    if with_vertices:
        _fill_fit(histograms, fitted, true | perigee(true, field), pt_threshold, prefix, coarse_eta)


def _cores(histograms: Histograms, names: Mapping[str, str]) -> dict[str, tuple[float, float]]:
    """The median and the width of each histogram's last axis, where there are entries enough."""
    widths = {}
    for key, name in names.items():
        if name in histograms:
            counts = np.atleast_2d(histograms[name].values(flow=True)).sum(axis=0)
            if found := centre_and_width(counts, histograms[name].axes[-1].edges):
                widths[key] = found
    return widths


def tracking_summary(histograms: Histograms, prefix: str = "") -> dict[str, Any]:
    """The headline figures of what `fill_tracking` filled. A rate without entries is None."""
    rates = {
        name: histograms.rate(f"{prefix}{name}_vs_eta")
        for name in ("efficiency", "fake_rate", "duplicate_rate")
    }
    if f"{prefix}wrong_charge_vs_eta_total" in histograms:
        rates["wrong_charge"] = histograms.rate(f"{prefix}wrong_charge_vs_eta")
    residuals = _cores(histograms, {p: f"{prefix}residual_{p}_vs_eta" for p in RESIDUALS})
    pulls = _cores(histograms, {p: f"{prefix}pull_{p}" for p in PULLS})
    return {name: rate.value for name, rate in rates.items()} | {
        "counts": {name: rate.as_dict() for name, rate in rates.items()},
        "resolution": {name: width for name, (_, width) in residuals.items()},
        "bias": {name: centre for name, (centre, _) in residuals.items()},
        "pull_width": {name: width for name, (_, width) in pulls.items()},
    }
