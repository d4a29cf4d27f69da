"""The versioned JSON envelope of every model and calibration. Loading one runs no code."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from unhelix.errors import InputError
from unhelix.storage.output import PathLike, staged_file
from unhelix.storage.ownership import FORMAT as FORMAT

T = TypeVar("T")


def stamp(kind: str, version: int) -> dict[str, Any]:
    """The keys by which a stored file says what it is."""
    return {"format": FORMAT, "kind": kind, "version": version}


def read_stamp(path: Path) -> dict[str, Any]:
    """The `stamp` of a ROOT or Parquet file, with its provenance. It is empty if there is none."""
    try:
        with path.open("rb") as stream:
            if path.suffix.lower() == ".root":
                import uproot

                return dict(json.loads(str(uproot.open(stream)[FORMAT])))
            import pyarrow.parquet

            return dict(json.loads(pyarrow.parquet.read_metadata(stream).metadata[FORMAT.encode()]))
    except Exception:  # a damaged or foreign file can fail anywhere in its library
        return {}


def check_version(path: PathLike, found: object, version: int) -> None:
    """Refuse a file whose format version is not one from 1 to `version`."""
    if not isinstance(found, int) or not 1 <= found <= version:
        raise InputError(
            f"{path} has format version {found!r}, and this release reads up to {version}: "
            "upgrade unhelix"
        )


def refuse_lfs_pointer(path: PathLike) -> None:
    """A clone without Git LFS has a few lines of text in place of each large file."""
    with Path(path).open("rb") as file:
        if file.read(64).startswith(b"version https://git-lfs"):
            raise InputError(f"{path} is a Git LFS pointer, not the file: run `git lfs pull`")


def save(
    path: PathLike,
    kind: str,
    version: int,
    content: Mapping[str, Any],
    *,
    provenance: Mapping[str, Any],
    overwrite: bool = False,
) -> None:
    """Write `content`, which may hold numpy arrays. `provenance` records how it was made."""
    envelope = stamp(kind, version) | {"provenance": provenance, "content": content}
    text = json.dumps(envelope, allow_nan=False, default=lambda array: array.tolist())
    with staged_file(path, overwrite=overwrite) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def load(
    path: PathLike, kind: str, version: int, build: Callable[[dict[str, Any], dict[str, Any]], T]
) -> T:
    """Return `build(content, provenance)` for a file of this kind and at most this version."""
    refuse_lfs_pointer(path)
    try:
        envelope = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is truncated or is not JSON: {error}") from None
    if not isinstance(envelope, dict) or envelope.get("format") != FORMAT:
        raise InputError(f"{path} is not an unhelix model file")
    if envelope.get("kind") != kind:
        raise InputError(f"{path} holds a {envelope.get('kind')!r}, not a {kind!r}")
    check_version(path, envelope.get("version"), version)
    try:
        return build(envelope["content"], envelope["provenance"])
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}") from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
