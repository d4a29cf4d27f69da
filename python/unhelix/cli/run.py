"""`unhelix run`: simulate and reconstruct events in the Open Data Detector."""

import argparse
import dataclasses

from unhelix import batch
from unhelix.acts.settings import ChainSettings
from unhelix.cli.batch_options import add_batch_options, batch_options
from unhelix.cli.options import add_output, add_settings, read_settings
from unhelix.storage.output import format_table
from unhelix.studies.run.job import RunJob, RunOptions
from unhelix.studies.run.report import headline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, RunOptions())
    add_output(
        parser, "folder for tracks, histograms, report and summary", default="unhelix-output"
    )
    add_settings(parser, ChainSettings(), skip=("threads",))
    parser.set_defaults(tracking=None)  # it follows the seeder
    parser.add_argument(
        "--threads",
        type=int,
        help="events processed at once in each process (default: 1 with --workers or --scheduler;"
        " otherwise a run takes all the cores that it may, as threads or as local workers)",
    )
    add_batch_options(parser)


def main(args: argparse.Namespace) -> None:
    settings = read_settings(
        args, ChainSettings, threads=1 if args.threads is None else args.threads
    )
    job = RunJob(args.events, args.write_hits, **dataclasses.asdict(settings))
    options = batch_options(args)
    if args.threads is None and args.workers is None and args.scheduler is None:
        options["workers"] = job.spread()
    print(format_table(headline(batch.run(job, args.out, **options))))
    print(f"Wrote {', '.join(job.outputs)} in {args.out}")
