"""`unhelix unravel`: the helix-unraveling paper's bootstrap study."""

import argparse
from pathlib import Path

from unhelix.cli.options import add_output, add_settings, read_settings
from unhelix.storage.output import format_table, refuse_existing, staged_folder
from unhelix.studies.bootstrap.report import OUTPUTS, headline, write_study
from unhelix.studies.bootstrap.study import BootstrapSettings, count_steps, study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, BootstrapSettings())
    add_output(parser, "folder for the trials, report and summary", default="unhelix-bootstrap")


def main(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    settings = read_settings(args, BootstrapSettings)
    refuse_existing(*(Path(args.out, name) for name in OUTPUTS), overwrite=args.overwrite)
    with staged_folder(args.out, overwrite=args.overwrite) as folder:
        with tqdm(total=count_steps(settings), unit="step", disable=None) as bar:
            trials, purity = study(settings, bar.update)
        summary = write_study(folder, trials, purity, settings)
    print(format_table(headline(summary)))
    print(f"Wrote {', '.join(OUTPUTS)} in {args.out}")
