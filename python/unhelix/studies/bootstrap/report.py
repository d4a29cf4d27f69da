"""The files of the bootstrap study: its trials, summary and report."""

import dataclasses
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.storage.modelfile import stamp
from unhelix.storage.output import root_file, write_summary
from unhelix.studies.bootstrap.study import (
    BIN_SIZES,
    CENTRAL,
    CENTRAL_ETA,
    MEASURES,
    BootstrapSettings,
    Columns,
    measure,
)
from unhelix.validation import Axis, Histograms, axis
from unhelix.validation.plots import Axes, log_scale, plot_rate
from unhelix.validation.report import Plot, Section, write_report

OUTPUTS = ("trials.root", "report.html", "summary.json")

_ETA = axis("η", [-3, -2.2, -1.5, -0.9, -0.4, -0.1, 0.1, 0.4, 0.9, 1.5, 2.2, 3])
_PT = axis("pT [GeV]", [1, 1.2, 1.5, 2, 3, 5, 20])
_MATERIAL = {False: "without material", True: "with material"}


def _rows(trials: Columns, material: bool, delta_z: float, central: bool) -> NDArray[np.bool_]:
    """The trials of one set-up: the unbiased ones, or all that lie near eta = 0."""
    near = np.abs(trials["eta"]) < CENTRAL_ETA if central else ~trials["central"]
    return (trials["material"] == material) & (trials["delta_z"] == delta_z) & near


def _draw(trials: Columns, name: str, material: bool, along: Axis, ax: Axes) -> None:
    values = {_ETA: trials["eta"], _PT: trials["pt"], CENTRAL: np.abs(trials["eta"])}[along]
    for delta_xy, delta_z in BIN_SIZES:
        rows = _rows(trials, material, delta_z, along is CENTRAL)
        points = [
            ((low + high) / 2, *found, (high - low) / 2)
            for low, high in pairwise(along.edges)
            if (found := measure(trials, name, rows & (low <= values) & (values < high)))
        ]
        x, y, error, half = np.reshape(points, (-1, 4)).T
        label = f"{delta_xy:g} mm, {delta_z:g} mm"
        ax.errorbar(x, y, error, half, "o", markersize=3, elinewidth=1, label=label)
    ax.set(xlabel=along.label, ylabel=name, xlim=(along.edges[0], along.edges[-1]))
    bottom = max(min(ax.get_ylim()[0], 0.998), -0.05)
    ax.set_ylim(bottom, 1 + 0.05 * (1 - bottom))
    ax.ticklabel_format(axis="y", useOffset=False)
    if along is _PT:
        log_scale(ax)
    ax.legend(title="Δxy, Δz", fontsize="small")


def _figures(trials: Columns, material: bool, delta_xy: float, delta_z: float) -> dict[str, Any]:
    rows, central = (_rows(trials, material, delta_z, each) for each in (False, True))
    pt, eta = trials["pt"], np.abs(trials["eta"])
    away = rows & (eta > CENTRAL_ETA)
    regions = {
        "all": rows,
        "|eta| < 0.02": central & (eta < 0.02),
        "|eta| > 0.1": away,
        "|eta| > 0.1, pT < 1.5 GeV": away & (pt < 1.5),
        "|eta| > 0.1, pT > 3 GeV": away & (pt > 3),
    }
    return {"material": material, "delta_xy": delta_xy, "delta_z": delta_z} | {
        name: {region: measure(trials, name, chosen) for region, chosen in regions.items()}
        for name in MEASURES
    }


def headline(summary: dict[str, Any]) -> dict[str, str]:
    """Sensitivity and positive predictive value of each set-up, and the seeder's purity."""

    def shown(found: tuple[float, float] | None) -> str:
        return f"{found[0]:.3f} +- {found[1]:.3f}" if found else "unknown"

    return {
        f"{_MATERIAL[each['material']]}, {each['delta_xy']:g} mm bins": (
            f"sensitivity {shown(each['sensitivity']['all'])}, predictive value (|eta| > 0.1) "
            + shown(each["positive predictive value"]["|eta| > 0.1"])
        )
        for each in summary["bootstrap"]
    } | {
        f"seeder's purity, {region}": f"{counts['passed']} of {counts['total']}"
        for region, counts in summary["seeder_purity"].items()
    }


def write_study(
    folder: Path, trials: Columns, purity: Histograms, settings: BootstrapSettings
) -> dict[str, Any]:
    """Write `OUTPUTS`, and return the summary."""
    trials_file, report_file, summary_file = (folder / name for name in OUTPUTS)
    with root_file(trials_file, stamp("bootstrap trials", 1)) as file:
        file.mktree("trials", {name: each.dtype for name, each in trials.items()}).extend(trials)

    regions = {"|eta| < 0.1": "central", "|eta| > 0.1": "elsewhere"}
    summary = {
        **stamp("bootstrap summary", 1),
        "settings": dataclasses.asdict(settings),
        "bootstrap": [_figures(trials, each, *sizes) for each in _MATERIAL for sizes in BIN_SIZES],
        "seeder_purity": {region: purity.rate(name).as_dict() for region, name in regions.items()},
    }
    write_summary(summary_file, summary)

    text = (
        "Each trial unravels a crowd of tracks about one track's true axis. A bin with 7 hits is a "
        "positive. Bars are standard errors, from the scatter between trials."
    )
    sections = [Section("Summary", text, table=headline(summary))]
    for material, title in _MATERIAL.items():
        plots = [
            Plot(
                f"{name.capitalize()} {where}",
                partial(_draw, trials, name, material, along),
                left=0.95,
            )
            for name in MEASURES
            for along, where in {
                _ETA: "against η",
                CENTRAL: "near η = 0",
                _PT: "against pT",
            }.items()
        ]
        sections.append(Section(title.capitalize(), plots=plots))
    plot = Plot(
        "Purity near η = 0", lambda ax: plot_rate(purity, "central", ax=ax, ylabel="purity [%]")
    )
    text = "The share of candidates that are no fakes, on smeared hits with material."
    sections.append(Section("The production seeder", text, [plot]))
    write_report(report_file, "unhelix unravel", sections)
    return summary
