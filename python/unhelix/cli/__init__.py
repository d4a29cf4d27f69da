"""The `unhelix` command. A command's module loads only when that command is named.

Each module has `add_arguments(parser)` and `main(args)`, which may return an exit status.
"""

import argparse
import atexit
import gc
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import unhelix
from unhelix.errors import InputError
from unhelix.storage import ownership

COMMANDS = {
    "run": "simulate collisions in a detector and reconstruct them",
    "find": "find tracks in your own hit files",
    "compare": "test whether two outputs of run or find agree",
    "detector": "write a detector as a file to edit",
    "unravel": "redo the helix-unraveling paper's bootstrap study",
    "pid": "identify tracks by dE/dx, and calibrate and study that",
    "filter": "train, tune and evaluate the pixel-cluster filter",
    "radio": "simulate, train, export and run the air-shower radio trigger",
}
#: Our matrices are so small that further threads of a linear algebra library only spin and wait.
#: Each library reads its variable as it loads, and worker processes inherit them.
_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\n")


def _parser(command: str | None) -> argparse.ArgumentParser:
    parser = _Parser(prog="unhelix", description=unhelix.__doc__)
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name == command:
            import_module(f"unhelix.cli.{name}").add_arguments(subparser)
    return parser


def _run(arguments: Sequence[str]) -> int:
    parser = _parser(arguments[0] if arguments else None)
    args = parser.parse_args(arguments)
    if args.version:
        print(f"unhelix {unhelix.__version__}")
    elif args.command is None:
        parser.print_help()
    else:
        with ownership.command():
            ownership.protect([value for name, value in vars(args).items() if name != "out"])
            return import_module(f"unhelix.cli.{args.command}").main(args) or 0
    return 0


def _complain(cause: str, error: BaseException) -> None:
    line = "; ".join([cause, *getattr(error, "__notes__", ())])
    print("unhelix:", *line.split(), file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Bad input gets one line, a bug its traceback."""
    # A batch system's SIGTERM unwinds like Ctrl-C, so that scratch files are removed.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    if "numpy" not in sys.modules:  # otherwise this is the user's own program, and stays as it is
        for name in _BLAS_THREADS:
            os.environ.setdefault(name, "1")
        gc.set_threshold(10_000)  # imports make many objects, and next to no garbage
        atexit.register(gc.freeze)  # nor need they be searched for any as the process ends
    arguments = sys.argv[1:] if argv is None else argv
    # As for diff, status 1 of `compare` is a verdict, which no failure may resemble.
    gives_verdict = "compare" in arguments[:1]
    try:
        return _run(arguments)
    except (InputError, OSError, ModuleNotFoundError, MemoryError) as error:
        _complain(f"error: {str(error) or type(error).__name__}", error)
        return 2 if gives_verdict else 1
    except KeyboardInterrupt as error:
        _complain("interrupted", error)
        return 130
    except Exception:
        if not gives_verdict:
            raise
        traceback.print_exc()
        return 2
    finally:
        signal.signal(signal.SIGTERM, previous)
