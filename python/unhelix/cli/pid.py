"""`unhelix pid score | calibrate | study`."""

import argparse
import sys
from typing import Any

from unhelix.cli.options import add_output, add_settings, name_pairs, read_settings
from unhelix.errors import InputError
from unhelix.pid.calibrate import CalibrationSettings, calibrate
from unhelix.pid.comparison import StudySettings
from unhelix.pid.priors import HADRONS
from unhelix.sensor import SENSORS
from unhelix.storage.output import format_table, refuse_existing

SENSOR_HELP = f"{', '.join(SENSORS)}, or a JSON file of a sensor's settings (default: %(default)s)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    summary = "identify the tracks in a file, after fitting its gains"
    action = actions.add_parser("score", help=summary, description=summary)
    action.add_argument(
        "file", metavar="FILE", help="ROOT or Parquet tracks, with their hits' charge and path"
    )
    action.add_argument(
        "--calibration",
        help="a shipped sensor's name, or a file of `pid calibrate` (default: silicon, any sensor)",
    )
    action.add_argument(
        "--species",
        nargs="+",
        metavar="NAME",
        help=f"names or PDG codes (default: {' '.join(HADRONS)})",
    )
    action.add_argument("--likelihood", metavar="FILE", help="use this earlier fit as it is")
    switch: dict[str, Any] = {"action": argparse.BooleanOptionalAction, "default": True}
    action.add_argument("--fit-gains", help="fit gains and shares (default: True)", **switch)
    action.add_argument(
        "--check", help="refuse wrong units, withhold a misfit (default: True)", **switch
    )
    action.add_argument(
        "--columns",
        type=name_pairs,
        action="extend",
        default=[],
        metavar="charge=NAME,...",
        help="your names for charge, path (mm), momentum (GeV), group, event_id and others",
    )
    action.add_argument("--tree", help="the TTree or RNTuple, if the file has several")
    add_output(action, "a folder, or a .root or .parquet file", "pid-score")

    summary = "make the dE/dx calibration of a sensor"
    action = actions.add_parser("calibrate", help=summary, description=summary)
    action.add_argument("--sensor", default="odd-pixel", help="silicon, " + SENSOR_HELP)
    add_settings(action, CalibrationSettings())
    add_output(action, "the calibration file", "dedx-calibration.json")

    summary = "compare the dE/dx estimators in the paper's four-layer set-up"
    action = actions.add_parser("study", help=summary, description=summary)
    action.add_argument("--sensor", default="atlas-pixel", help=SENSOR_HELP)
    action.add_argument("--calibration", help="the sensor's calibration, if none is shipped for it")
    action.add_argument(
        "--momenta",
        type=float,
        nargs="+",
        default=StudySettings().momenta,
        metavar="P",
        help="momenta to compare at, GeV (default: %(default)s)",
    )
    add_settings(action, StudySettings())
    add_output(action, "folder for report.html and summary.json", "pid-study")


def main(args: argparse.Namespace) -> None:
    if args.action == "score":
        _score(args)
        return
    if args.action == "calibrate":
        refuse_existing(args.out, overwrite=args.overwrite)
        calibration = calibrate(args.sensor, read_settings(args, CalibrationSettings))
        calibration.save(args.out, overwrite=args.overwrite)
    else:
        from unhelix.pid.study import describe, run_study

        settings = read_settings(args, StudySettings, momenta=tuple(args.momenta))
        summary = run_study(
            args.sensor, args.out, settings, calibration=args.calibration, overwrite=args.overwrite
        )
        print(describe(summary))
    print(f"wrote {args.out}")


def _score(args: argparse.Namespace) -> None:
    from unhelix.pid.closure import describe
    from unhelix.pid.likelihood import Likelihood
    from unhelix.studies.pid_score import outputs, score_file

    if args.likelihood and (args.calibration or args.species):
        raise InputError("likelihood has its own calibration and species: give one or the others")
    if args.likelihood:
        likelihood = Likelihood.load(args.likelihood)
    else:
        species = [name for each in args.species or HADRONS for name in each.split(",") if name]
        likelihood = Likelihood(args.calibration or "silicon", species=species)
    summary = score_file(
        args.file,
        args.out,
        likelihood,
        fit_gains=args.fit_gains and not args.likelihood,
        check=args.check,
        columns=dict(args.columns),
        tree=args.tree,
        overwrite=args.overwrite,
    )
    read = {"columns": ", ".join(f"{ours}={theirs}" for ours, theirs in summary["columns"].items())}
    print(format_table(read | describe(summary)))
    print("wrote", ", ".join(map(str, outputs(args.file, args.out))))
    if summary["withheld"]:
        print(
            "unhelix: warning: the closure test failed as it does if hits saturate, so prob_* and "
            "mass are NaN: flag such hits in a column `saturated`, or give their --calibration",
            file=sys.stderr,
        )
    elif not summary["closure"]["passed"]:
        print("unhelix: warning: the closure test failed: see the report", file=sys.stderr)
