"""`unhelix run`: simulate and reconstruct events in the Open Data Detector."""

import argparse
import dataclasses
import os

from unhelix import batch
from unhelix.acts.settings import ChainSettings
from unhelix.cli.batch_options import add_batch_options, batch_options
from unhelix.cli.options import add_output, add_settings, read_settings
from unhelix.storage.output import format_table
from unhelix.studies.run.job import RunJob, RunOptions
from unhelix.studies.run.report import headline

#: Each thread holds an event in memory, and more than these gain little on a short run.
MOST_DEFAULT_THREADS = 4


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
        help=f"events processed at once (default: one per core, up to {MOST_DEFAULT_THREADS}; "
        "1 in each Dask worker)",
    )
    add_batch_options(parser)


def _threads(args: argparse.Namespace) -> int:
    if args.threads is not None:
        return args.threads
    if args.workers is not None or args.scheduler is not None:
        return 1
    # A batch system may have granted only some of the machine's cores.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_DEFAULT_THREADS)


def main(args: argparse.Namespace) -> None:
    settings = read_settings(args, ChainSettings, threads=_threads(args))
    job = RunJob(args.events, args.write_hits, **dataclasses.asdict(settings))
    print(format_table(headline(batch.run(job, args.out, **batch_options(args)))))
    print(f"Wrote {', '.join(job.outputs)} in {args.out}")
