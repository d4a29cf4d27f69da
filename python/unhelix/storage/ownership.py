"""Whose a file is: one that unhelix wrote, an input of this command, or another's output."""

import errno
import fcntl
import gzip
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from unhelix.errors import InputError

#: The `format` of every stored file, and the key under which ROOT and Parquet files state it.
FORMAT = "unhelix"
#: The names of scratch folders begin so.
SCRATCH = ".unhelix-"

_HEAD_BYTES = 4096
#: How our text files and pictures begin.
_SIGNATURES = re.compile(
    b"|".join(
        [
            rb'\{\s*"format": "unhelix"',
            rb"<!doctype html>.*(content=\"unhelix\"|color: #1c2430)",
            rb"# A detector written by unhelix",
            rb"\x89PNG.*Software\0unhelix",
            # Tables whose layout leaves no room for a stamp: a submission, and radio triggers.
            rb"event_id,hit_id,track_id\n",
            rb"file,record,time_ns,score\n",
            # The summaries of release 0.1.0: find, pid study, filter evaluate and tune, radio.
            rb'\{\s*"version": 1,\s*"(unhelix|sensor)": ',
            rb'\{.*"rejection_pythia": ',
            rb'\[\s*\{[^}]*"rejection": ',
            rb'\{\s*"backgrounds": \d+,\s*"signals": \d+,\s*"triggers": ',
        ]
    ),
    re.DOTALL,
)
#: What a file system answers if it has no locks at all.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def written_by_us(path: Path) -> bool:
    """Whether the content of this file shows that some release of unhelix wrote it."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head.startswith(b"root"):
            return _is_our_root_file(path)
        if head.startswith(b"PAR1"):
            import pyarrow.parquet

            return FORMAT.encode() in (pyarrow.parquet.read_metadata(path).metadata or {})
        if head.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                keys = {name.removesuffix(".npy") for name in archive.namelist()}
            return keys >= {"format", "kind", "version"} or keys >= {"version", "shower", "snr"}
        if head.startswith(b"\x1f\x8b"):
            with gzip.open(path) as packed:
                head = packed.read(_HEAD_BYTES)
    except Exception:  # a damaged file can fail anywhere in its library, and shows nothing
        return False
    return bool(_SIGNATURES.match(head))


def _is_our_root_file(path: Path) -> bool:
    import uproot

    with path.open("rb") as stream, uproot.open(stream) as file:
        # Release 0.1.0 stamped neither the histograms of `run` nor the trials of `unravel`.
        if FORMAT in file or "duplicate_rate_vs_eta_passed" in file:
            return True
        return "trials" in file and {"tp", "delta_z"} <= set(file["trials"].keys())


@contextmanager
def locked(lock: Path, output: Path) -> Iterator[None]:
    """Be the only one to write `output`, or raise `FileExistsError` at once.

    The lock is the operating system's, on the file `lock`: it holds across the machines of a shared
    file system, and ends with the process. That file, and the folders made for it if they are
    still empty, go at the end.
    """
    made = [folder for folder in lock.absolute().parents if not folder.exists()]
    with ExitStack() as stack:
        stack.callback(remove_if_empty, made)
        while True:
            lock.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(lock.open("ab"))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise FileExistsError(
                    f"another command is writing {output}: wait for it, or choose another output"
                ) from None
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
            # The last owner may have removed this file between our opening and locking it.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(file.fileno()), lock.stat()):
                    break
        stack.callback(lock.unlink, missing_ok=True)
        yield


def remove_if_empty(folders: Iterable[Path]) -> None:
    """Remove these, innermost first, until one is not empty."""
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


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
