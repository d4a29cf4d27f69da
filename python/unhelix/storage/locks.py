"""The lock that keeps two commands from writing the same output."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(lock: Path, output: Path) -> Iterator[None]:
    """Be the only one to write `output`, or raise `FileExistsError` at once.

    The lock is the operating system's, on the file `lock`: it holds across the machines of a shared
    file system, and ends with the process. That file, and the folders made for it if they are
    still empty, go at the end. On a file system without locks, the work goes on without one.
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
            except OSError:
                # Lustre, NFS, Cray's DVS and FUSE each have their own code for "no locks here".
                break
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
