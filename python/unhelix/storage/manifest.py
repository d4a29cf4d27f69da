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


def _as_written(folder: Path, kind: str) -> dict[str, bool]:
    """For each file of an earlier project in `folder`, whether it is still as it was written."""
    if not (folder / NAME).is_file():
        return {}
    listed = modelfile.load(folder / NAME, kind, VERSION, lambda files, _: dict(files))
    found = _files(folder).items()
    return {name: listed[name] == _digest(path) for name, path in found if name in listed}


@contextmanager
def staged_project(
    folder: PathLike, kind: str, settings: Mapping[str, Any], *, overwrite: bool = False
) -> Iterator[Path]:
    """As `staged_folder`, with a manifest of the `settings` and of each file's checksum.

    `overwrite` removes the rest of an earlier project, but never a file that the user has edited.
    """
    earlier = _as_written(Path(folder), kind)
    stale = [name for name, untouched in earlier.items() if untouched]
    with staged_folder(folder, overwrite=overwrite, stale=stale) as scratch:
        yield scratch
        digests = {name: _digest(path) for name, path in _files(scratch).items()}
        if edited := [name for name in digests if not earlier.get(name, True)]:
            raise FileExistsError(
                f"{Path(folder, edited[0])} has been edited, so --overwrite leaves it alone: "
                "choose another output, or remove it yourself"
            )
        modelfile.save(scratch / NAME, kind, VERSION, digests, provenance=settings)
