"""`unhelix run`: simulate and reconstruct events in the Open Data Detector."""

import argparse
import dataclasses

from unhelix import batch
from unhelix.acts.settings import ChainSettings
from unhelix.cli.batch_options import add_batch_options, batch_options
from unhelix.cli.options import add_output, add_settings, read_settings
from unhelix.cli.table import print_table
from unhelix.studies.run import RunJob, RunLength
from unhelix.studies.run_report import headline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, RunLength())
    add_output(
        parser, "folder for tracks, histograms, report and summary", default="unhelix-output"
    )
    add_settings(parser, ChainSettings())
    add_batch_options(parser)


def main(args: argparse.Namespace) -> None:
    job = RunJob(args.events, **dataclasses.asdict(read_settings(args, ChainSettings)))
    print_table(headline(batch.run(job, args.out, **batch_options(args))))
    print(f"Wrote {', '.join(job.outputs)} in {args.out}")
