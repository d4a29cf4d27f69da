"""`unhelix detector`: write a detector as a file to edit."""

import argparse
import dataclasses
from pathlib import Path

from unhelix.cli.find import add_reading_options, read_hit_files
from unhelix.cli.options import add_output
from unhelix.detectors import to_toml
from unhelix.errors import InputError
from unhelix.io.detectors import NAMED, load_detector
from unhelix.seeding.settings import SeederSettings
from unhelix.storage.output import refuse_existing, staged_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "hits",
        nargs="+",
        metavar="SOURCE",
        help="odd, trackml, a detectors.csv, or hit files and folders to infer the layers from",
    )
    add_output(parser, "the .toml file to write")
    parser.add_argument("--field", type=float, help="Bz at the centre, T")
    add_reading_options(parser)


def main(args: argparse.Namespace) -> None:
    out = Path(args.out)
    if out.suffix.lower() != ".toml":
        raise InputError(f"out must end in .toml, got {args.out!r}")
    SeederSettings(field=args.field)
    refuse_existing(out, overwrite=args.overwrite)
    name = Path(args.hits[0]).name.lower()
    is_file = name.endswith(".toml") or "detectors.csv" in name
    if len(args.hits) == 1 and (is_file or args.hits[0].lower() in NAMED):
        detector = load_detector(args.hits[0])
    else:
        detector = read_hit_files(args).detector()
    if args.field is not None and detector.field_map is None:
        detector = dataclasses.replace(detector, field=args.field, field_assumed=False)
    with staged_file(out, overwrite=args.overwrite) as path:
        path.write_text(to_toml(detector), encoding="utf-8")
    field = "no stated field" if detector.field_assumed else f"{detector.field:g} T"
    print(f"Wrote {out}: {len(detector.layers)} layers in {field}")
