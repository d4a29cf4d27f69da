"""The options of commands that work through events in ranges."""

import argparse
from typing import Any


def add_batch_options(parser: argparse.ArgumentParser) -> None:
    """Add `--workers`, `--scheduler`, `--resume` and `--quiet`."""
    group = parser.add_argument_group("batch running")
    group.add_argument("--workers", type=int, metavar="N", help="use N local Dask workers")
    group.add_argument("--scheduler", metavar="ADDRESS", help="use a running Dask cluster")
    group.add_argument("--resume", action="store_true", help="go on with an unfinished run")
    group.add_argument("--quiet", action="store_true", help="show no progress bar")


def batch_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `unhelix.batch.run`."""
    names = ("workers", "scheduler", "resume", "overwrite")
    return {name: getattr(args, name) for name in names} | {"progress": not args.quiet}
