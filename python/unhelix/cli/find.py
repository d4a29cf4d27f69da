"""`unhelix find`: tracks from hit files."""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unhelix import batch
from unhelix.cli.batch_options import add_batch_options, batch_options
from unhelix.cli.options import add_output, add_settings, name_pairs, read_settings
from unhelix.io import HitFiles, load_detector
from unhelix.io.detectors import sensor_source
from unhelix.io.event import UNITS
from unhelix.io.hit_table import COLUMNS, IGNORED
from unhelix.io.tracks import output_format
from unhelix.seeding.conditions import MEASURABLE
from unhelix.seeding.sections import resolution_table
from unhelix.seeding.seeder import cap_message
from unhelix.seeding.settings import SeederSettings
from unhelix.storage.output import check_replaceable, format_table
from unhelix.studies.find import identify
from unhelix.studies.find.job import FindJob
from unhelix.studies.find.report import ReportSettings, describe_not_counted, overview
from unhelix.vertexing.report import headline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "hits", nargs="+", metavar="HITS", help="CSV, ROOT or Parquet files, their folders or URLs"
    )
    parser.add_argument(
        "--detector",
        metavar="odd|trackml|FILE",
        help="FILE is a .toml description or a detectors.csv "
        "(default: inferred from the hits' volume and layer ids)",
    )
    add_output(parser, "tracks as .root or .parquet, or a TrackML submission as .csv")
    add_settings(parser, SeederSettings(), measured=MEASURABLE)
    parser.add_argument(
        "--field-map", metavar="FILE", help="the field in mm and T, if it is not uniform"
    )
    parser.add_argument(
        "--beam-width",
        type=float,
        metavar="MM",
        help="width of the beam as one sigma, which --vertices constrains collisions to "
        "(default: measured on the first events)",
    )
    parser.add_argument(
        "--vertices",
        action=argparse.BooleanOptionalAction,
        default=False,
        help="also find collisions, and with --displaced decays (default: off)",
    )
    parser.add_argument(
        "--report",
        action=argparse.BooleanOptionalAction,
        help="write a report and a summary; --no-report also does without truth "
        "(default: if there is truth beside the hits)",
    )
    add_settings(parser, ReportSettings(), skip=["report"])
    parser.add_argument(
        "--pid",
        action=argparse.BooleanOptionalAction,
        help="identify the tracks by dE/dx (default: if the hits' deposits allow it)",
    )
    add_reading_options(parser)
    add_batch_options(parser)


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading")
    group.add_argument(
        "--columns",
        type=name_pairs,
        action="extend",
        default=[],
        metavar="x=NAME,...",
        help=f"your names for any of {', '.join(COLUMNS)}; the name {IGNORED} leaves out "
        "a column of errors or times",
    )
    group.add_argument("--tree", help="the TTree or RNTuple, if a file has several")
    group.add_argument(
        "--collections",
        type=lambda text: [name.strip() for name in text.split(",")],
        action="extend",
        default=[],
        metavar="NAME,...",
        help="tracker hits of EDM4hep or EDM4eic (default: all reconstructed, or all simulated)",
    )
    group.add_argument("--unit", choices=UNITS, default="mm", help="of the hits (default: mm)")
    group.add_argument(
        "--time-resolution",
        type=float,
        metavar="NS",
        help="of the hits that have a time but no sigma_t (default: such times are not used)",
    )
    group.add_argument("--renumber", action="store_true", help="count the events from 0")


def read_hit_files(args: argparse.Namespace, detector: str | None = None) -> HitFiles:
    return HitFiles(
        args.hits,
        columns=dict(args.columns),
        tree=args.tree,
        unit=args.unit,
        sensors=sensor_source(detector),
        renumber=args.renumber,
        collections=args.collections,
        time_resolution=args.time_resolution,
    )


def main(args: argparse.Namespace) -> None:
    settings, validation = read_settings(args, SeederSettings), read_settings(args, ReportSettings)
    out = Path(args.out)
    output_format(out)
    if out.is_dir():
        raise IsADirectoryError(f"out must be a file, but {out} is a folder")
    check_replaceable(out, overwrite=args.overwrite)
    detector = None if args.detector is None else load_detector(args.detector)
    hits = read_hit_files(args, args.detector)
    stated = [name for name in MEASURABLE if name in args]
    more = {name: getattr(args, name) for name in ("vertices", "pid", "field_map", "beam_width")}
    job = FindJob(hits, detector, out.name, settings, validation, stated, **more)
    summary = batch.run(job, out.parent, **batch_options(args))

    print(*job.notes, sep="\n")
    print(_outcome(summary))
    print("Wrote", ", ".join(str(out.parent / name) for name in job.outputs))
    if summary["capped_searches"]:
        print(f"unhelix: warning: {cap_message(summary['capped_searches'])}", file=sys.stderr)


def _outcome(summary: Mapping[str, Any]) -> str:
    lines = overview(summary) | headline(summary)
    if summary["counts"]:
        scopes = {"efficiency": f" above {summary['pt_threshold']:g} GeV"}
        for name, rate in summary["counts"].items():
            share = f"{summary[name]:.2%}, " if rate["total"] else ""
            counted = f"{rate['passed']:,} of {rate['total']:,}{scopes.get(name, '')}"
            lines[name.replace("_", " ")] = share + counted
        lines["not counted"] = describe_not_counted(summary)
        lines |= resolution_table(summary)
        if summary["trackml_score"] is not None:
            lines["TrackML score"] = f"{summary['trackml_score']:.4f}"
    return format_table(lines | identify.describe(summary))
