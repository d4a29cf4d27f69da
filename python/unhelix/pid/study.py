"""The dE/dx paper's study, and whether its ordering of the estimators holds."""

import dataclasses
from typing import Any

from unhelix import pid
from unhelix import sensor as sensors
from unhelix.pid.calibrate import CalibrationSettings, calibrate
from unhelix.pid.calibration import calibrations_for, shipped
from unhelix.pid.comparison import CLAIMS, Comparison, StudySettings, compare
from unhelix.pid.study_plots import comparison_section, overview_plots
from unhelix.sensor import Sensor
from unhelix.storage.modelfile import stamp
from unhelix.storage.output import (
    PathLike,
    format_table,
    refuse_existing,
    staged_folder,
    write_summary,
)
from unhelix.validation.report import Section, write_report

OUTPUTS = ("report.html", "summary.json")


def _result(comparison: Comparison) -> dict[str, Any]:
    curves = {name: comparison.roc(name) for name in comparison.scores}
    return {
        "title": comparison.title,
        **{name: getattr(comparison, name) for name in ("signal", "background", "momentum")},
        "efficiency_at_10_percent_mistag": {
            name: float(roc.efficiency_at(0.1)) for name, roc in curves.items()
        },
        "auc": {name: roc.auc for name, roc in curves.items()},
        "fitted": comparison.fitted,
        "claims": {" ".join(claim): comparison.verdict(*claim) for claim in CLAIMS},
    }


def run_study(
    sensor: Sensor | PathLike,
    folder: PathLike,
    settings: StudySettings | None = None,
    *,
    calibration: PathLike | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write the report and the summary to `folder`, and return the summary."""
    sensor, settings = sensors.get(sensor), settings or StudySettings()
    refuse_existing(*(f"{folder}/{name}" for name in OUTPUTS), overwrite=overwrite)
    if calibration is None and all(each.differences(sensor) for each in shipped().values()):
        likelihood = pid.Likelihood(calibrate(sensor, CalibrationSettings(field=settings.field)))
    else:
        likelihood = pid.Likelihood(calibrations_for([sensor], calibration or ()))

    cases = [(("kaon", "pion"), momentum) for momentum in settings.momenta]
    cases += [(("proton", lighter), settings.momenta[-1]) for lighter in ("pion", "kaon")]
    comparisons = [compare(sensor, likelihood, *case, settings) for case in cases]
    results = [_result(comparison) for comparison in comparisons]
    verdicts = {verdict for result in results for verdict in result["claims"].values()}
    summary = {
        "version": 1,
        "sensor": sensor.to_dict(),
        "settings": dataclasses.asdict(settings),
        "ordering_holds": "holds" in verdicts and "fails" not in verdicts,
        "comparisons": results,
    }
    text = (
        f"{settings.layers} layers of {1000 * sensor.thickness:g} um at normal incidence. The "
        "paper's claims are tested on the mean efficiency at mistag rates from 1% to 10%, for "
        f"each pair of species and momentum in GeV. {_conclusion(summary)}"
    )
    plots = overview_plots(sensor, settings, comparisons)
    overview = Section("The paper's ordering", text, plots, _outcomes(summary))
    with staged_folder(folder, overwrite=overwrite) as scratch:
        write_summary(scratch / "summary.json", stamp("dedx study", 1) | summary, indent=1)
        sections = [overview, *map(comparison_section, comparisons)]
        write_report(scratch / "report.html", f"dE/dx estimators on {sensor.name}", sections)
    return summary


def _outcomes(summary: dict[str, Any]) -> dict[str, str]:
    """For each of the paper's claims, in words, where it holds and where it fails."""
    outcomes = {}
    for claim in summary["comparisons"][0]["claims"]:
        places: dict[str, list[str]] = {}
        for result in summary["comparisons"]:
            places.setdefault(result["claims"][claim], []).append(_short(result))
        outcomes[claim] = "; ".join(f"{k} at {', '.join(v)}" for k, v in sorted(places.items()))
    return outcomes


def _short(result: dict[str, Any]) -> str:
    symbol = {"pion": "pi", "kaon": "K", "proton": "p"}
    return f"{symbol[result['signal']]}/{symbol[result['background']]} {result['momentum']:g}"


def describe(summary: dict[str, Any]) -> str:
    """The summary as a table and a verdict, for the terminal."""
    results = summary["comparisons"]
    shares = [result["efficiency_at_10_percent_mistag"] for result in results]
    rows = [[name, *(f"{100 * each[name]:.1f}" for each in shares)] for name in shares[0]]
    table = format_table(rows, ["efficiency at 10% mistag, %", *map(_short, results)])
    claims = (f"{claim}: {where}" for claim, where in _outcomes(summary).items())
    return "\n".join([table, "", *claims, _conclusion(summary)])


def _conclusion(summary: dict[str, Any]) -> str:
    held = "holds" if summary["ordering_holds"] else "does not hold throughout"
    return f"The paper's ordering {held}."
