"""A folder of generated files that cannot carry a stamp, among which users keep their own."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unhelix.storage import modelfile
from unhelix.storage.output import PathLike, staged_folder

NAME, VERSION = "manifest.json", 1


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files(folder: Path) -> dict[str, Path]:
    return {x.relative_to(folder).as_posix(): x for x in sorted(folder.rglob("*")) if x.is_file()}


def _untouched(folder: Path, kind: str) -> list[str]:
    """The files of an earlier project in `folder` that are still as they were written."""
    if not (folder / NAME).is_file():
        return []
    listed = modelfile.load(folder / NAME, kind, VERSION, lambda files, _: dict(files))
    found = _files(folder).items()
    return [name for name, path in found if name in listed and listed[name] == _digest(path)]


@contextmanager
def staged_project(
    folder: PathLike, kind: str, settings: Mapping[str, Any], *, overwrite: bool = False
) -> Iterator[Path]:
    """As `staged_folder`, with a manifest of the `settings` and of each file's checksum.

    `overwrite` replaces or removes only the files of an earlier manifest that nobody has edited.
    """
    earlier = _untouched(Path(folder), kind)
    ours = [Path(folder, name) for name in earlier]
    with staged_folder(folder, overwrite=overwrite, stale=earlier, ours=ours) as scratch:
        yield scratch
        digests = {name: _digest(path) for name, path in _files(scratch).items()}
        modelfile.save(scratch / NAME, kind, VERSION, digests, provenance=settings)
