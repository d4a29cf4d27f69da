"""The inputs and outputs of the running command."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from unhelix.errors import InputError
from unhelix.storage.locks import locked

#: The `format` of every stored file, and the key under which ROOT and Parquet files state it.
FORMAT = "unhelix"
#: The names of scratch folders begin so.
SCRATCH = ".unhelix-"


@dataclass
class _Command:
    locks: ExitStack
    inputs: set[tuple[int, int]] = field(default_factory=set)  #: device and inode
    outputs: set[Path] = field(default_factory=set)


_command: ContextVar[_Command | None] = ContextVar("command", default=None)


@contextmanager
def command() -> Iterator[None]:
    """One piece of work. Until it ends, `protect` guards its inputs and `own` holds its outputs.

    Within another `command`, it is part of that one.
    """
    with ExitStack() as stack:
        if _command.get() is None:
            stack.callback(_command.reset, _command.set(_Command(stack)))
        yield


def _inode(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def protect(*values: object) -> None:
    """Mark as inputs of the running `command` all files that `values` name, also within lists."""
    if (running := _command.get()) is None:
        return
    for value in values:
        if isinstance(value, dict):
            protect(*value.values())
        elif isinstance(value, list | tuple):
            protect(*value)
        elif isinstance(value, str | os.PathLike) and (inode := _inode(value)):
            running.inputs.add(inode)


def refuse_input(path: Path) -> None:
    """Raise `InputError` if the running `command` reads this file, under whatever name."""
    if (running := _command.get()) and path.is_file() and _inode(path) in running.inputs:
        raise InputError(f"{path} would be both read and written: choose another output")


@contextmanager
def holding(*paths: Path) -> Iterator[None]:
    """Keep others from writing `paths`. Those that the running `command` has already are free."""
    running = _command.get()
    owned = running.outputs if running else set()
    with ExitStack() as stack:
        for given in paths:
            path = given.resolve() if given.is_dir() else given.parent.resolve() / given.name
            private = any(folder.name.startswith(SCRATCH) for folder in path.parents)
            # If no lock can lie beside a folder, its entries are locked as they are written.
            walled = path.is_dir() and not (path.name and os.access(path.parent, os.W_OK))
            if not (private or walled or path in owned):
                stack.enter_context(locked(path.with_name(f".{path.name[:200]}.lock"), given))
                owned.add(path)
                stack.callback(owned.remove, path)
        yield


def own(*paths: Path) -> None:
    """Keep others from writing `paths` until the running `command`, if any, ends."""
    if running := _command.get():
        running.locks.enter_context(holding(*paths))
