"""`unhelix compare`: whether two outputs of `run` or `find` agree."""

import argparse

from unhelix.cli.options import add_output
from unhelix.storage.output import format_table, refuse_existing, staged_file
from unhelix.studies.compare import compare
from unhelix.studies.compare.report import headline, write_comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("A", help="the reference: a folder of `run`, or a tracks file of `find`")
    parser.add_argument("B", help="the output to test against it")
    add_output(parser, "the page of overlaid histograms", default="unhelix-comparison.html")
    parser.epilog = "The exit status is 0 if they agree, 1 if they differ, and 2 on an error."


def main(args: argparse.Namespace) -> int:
    comparison = compare(args.A, args.B)
    refuse_existing(args.out, overwrite=args.overwrite)
    with staged_file(args.out, overwrite=args.overwrite) as page:
        write_comparison(page, comparison)
    print(format_table(headline(comparison)))
    print(f"Wrote {args.out}")
    return 0 if comparison.agree else 1
