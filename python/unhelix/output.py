"""Output that appears whole or not at all, and never replaces a result unasked."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def refuse_existing(*paths: PathLike, overwrite: bool = False) -> None:
    """Raise `FileExistsError` if one of `paths` holds something, unless `overwrite`."""
    for path in map(Path, paths):
        if not overwrite and path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise FileExistsError(f"{path} already exists: choose another or pass --overwrite")


@contextmanager
def staged_folder(folder: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch folder whose entries move into `folder` if the block succeeds.

    Other entries of `folder` are left alone. Call `refuse_existing` before long work, since a
    clash is only seen here at the end.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unhelix-", dir=folder) as scratch:
        fresh = Path(scratch, "new")
        fresh.mkdir()
        yield fresh
        entries = sorted(fresh.iterdir())
        refuse_existing(*(folder / entry.name for entry in entries), overwrite=overwrite)
        for entry in entries:
            target = folder / entry.name
            if entry.is_dir() and target.is_dir():
                target.rename(Path(scratch, f"old-{entry.name}"))
            entry.replace(target)


@contextmanager
def staged_file(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path of the same name, which becomes `path` if the block succeeds."""
    path = Path(path)
    refuse_existing(path, overwrite=overwrite)
    with staged_folder(path.parent, overwrite=overwrite) as scratch:
        yield scratch / path.name
