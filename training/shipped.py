"""The command line of the scripts whose models are each made by one `unhelix` command."""

import argparse
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import unhelix

PACKAGE = Path(__file__).parents[1] / "python" / "unhelix"


def remake(command: str, recipes: Mapping[str, str], shipped: Path, description: str) -> None:
    """Run `command` with the options of each recipe, into the checkout's copy of `shipped`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(recipes)}")
    folder = PACKAGE / shipped.relative_to(Path(unhelix.__file__).parent)
    parser.add_argument("--out", type=Path, default=folder, help="a folder (default: %(default)s)")
    args = parser.parse_args()
    if unknown := set(args.names) - set(recipes):
        parser.error(f"NAME must be one of {', '.join(recipes)}, got {unknown.pop()}")
    for name in args.names or recipes:
        line = f"unhelix {command} {recipes[name]} --overwrite --out".split()
        if status := subprocess.call([sys.executable, "-m", *line, args.out / f"{name}.json"]):
            sys.exit(status)
