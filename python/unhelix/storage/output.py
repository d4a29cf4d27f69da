"""Output that appears whole or not at all, and never replaces a result unasked; its formats."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unhelix.storage import ownership

PathLike = str | os.PathLike[str]


def check_replaceable(*paths: PathLike, overwrite: bool = False) -> None:
    """Raise unless each of `paths` is free, or `overwrite` is set.

    An input of the running command is never replaced. An empty folder counts as free.
    """
    for path in map(Path, paths):
        ownership.refuse_input(path)
        if not overwrite and (any(path.iterdir()) if path.is_dir() else path.exists()):
            raise FileExistsError(f"{path} already exists: choose another or pass --overwrite")


def refuse_existing(*paths: PathLike, overwrite: bool = False) -> None:
    """Call before long work: `check_replaceable`, and keep `paths` for the running command."""
    ownership.own(*map(Path, paths))
    check_replaceable(*paths, overwrite=overwrite)


def move_into(
    source: Path, folder: Path, *, overwrite: bool = False, stale: Iterable[str] = ()
) -> None:
    """Move all files under `source` to the same places under `folder`, or none of them.

    `stale` names the files that an earlier result may have had beside these. They are removed.
    """
    entries = sorted(entry.relative_to(source) for entry in source.rglob("*"))
    new = [folder / entry for entry in entries if not (source / entry).is_dir()]
    old = existing_files(folder, stale)
    for entry in entries:
        if (folder / entry).exists() and (folder / entry).is_dir() != (source / entry).is_dir():
            raise FileExistsError(f"{folder / entry} is in the way: choose another output")
    check_replaceable(*new, *old, overwrite=overwrite)
    for path in set(old) - set(new):
        path.unlink()
    for entry in entries:
        if (source / entry).is_dir():
            (folder / entry).mkdir(exist_ok=True)
        else:
            (source / entry).replace(folder / entry)


def existing_files(folder: Path, names: Iterable[str]) -> list[Path]:
    return [folder / name for name in names if (folder / name).is_file()]


@contextmanager
def staged_folder(
    folder: PathLike, *, overwrite: bool = False, stale: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield a scratch folder whose files go to `folder` if the block succeeds: see `move_into`.

    Other files of `folder`, at any depth, are left alone. Call `refuse_existing` before long work,
    since a clash is only seen here at the end.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=ownership.SCRATCH, dir=folder) as scratch:
        yield Path(scratch)
        with ownership.holding(*(folder / entry.name for entry in Path(scratch).iterdir())):
            move_into(Path(scratch), folder, overwrite=overwrite, stale=stale)


@contextmanager
def staged_file(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path of the same name, which becomes `path` if the block succeeds."""
    path = Path(path)
    check_replaceable(path, overwrite=overwrite)
    with staged_folder(path.parent, overwrite=overwrite) as scratch:
        yield scratch / path.name


@contextmanager
def root_file(path: PathLike, about: Mapping[str, Any] | None = None) -> Iterator[Any]:
    """Yield a new ROOT file of uproot's, which holds `about`, its stamp, as a string of JSON."""
    import uproot

    # Given a name, uproot would take a colon in it for part of an address.
    with Path(path).open("w+b") as stream, uproot.recreate(stream) as file:
        file.compression = uproot.ZSTD(1)  # as small as ZLIB(1), in a third of the time
        if about is not None:
            file[ownership.FORMAT] = to_json(about)
        yield file


def to_json(content: Any, indent: int | None = None) -> str:
    """`content`, which may hold numpy's arrays and numbers, as JSON text."""
    return json.dumps(content, indent=indent, default=lambda array: array.tolist())


def write_summary(path: PathLike, summary: Any, indent: int = 2) -> Any:
    """Write a job's figures as JSON, and return them as a reader of the file gets them."""
    text = to_json(summary, indent)
    Path(path).write_text(text + "\n", encoding="utf-8")
    return json.loads(text)


def format_table(
    rows: Mapping[str, object] | Sequence[Sequence[object]], headers: Sequence[str] = ()
) -> str:
    """Labels beside their values or, with `headers`, a Markdown table. Cells are shown as given."""
    from tabulate import tabulate

    cells = list(rows.items() if isinstance(rows, Mapping) else rows)
    style, align = ("pipe", "right") if headers else ("plain", "left")
    first = ("left",) if cells else None
    return tabulate(cells, headers, style, disable_numparse=True, stralign=align, colalign=first)
