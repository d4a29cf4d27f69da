"""Where an input lies: at a path, or at a URL that fsspec can open."""

import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from unhelix.errors import InputError
from unhelix.storage.output import PathLike

#: A remote file is fetched in blocks of this size, and only those blocks that are needed.
BLOCK_BYTES = 1 << 22
_SCHEME = re.compile(r"(\w+::)*[a-z][a-z\d+.-]+://", re.IGNORECASE)


class Unreachable(InputError):
    """A URL cannot be read, whatever the file behind it holds."""


@dataclass(frozen=True)
class Url:
    """One remote file. It has those attributes of a `Path` that go by the name alone."""

    text: str

    def __str__(self) -> str:
        return self.text

    @cached_property
    def _place(self) -> PurePosixPath:
        """Host and path, without a password or the query, which may hold a token."""
        parts = urlsplit(self.text[self.text.index("://") + 1 :])
        return PurePosixPath("/", parts.netloc.rpartition("@")[2], unquote(parts.path).lstrip("/"))

    @property
    def name(self) -> str:
        return self._place.name

    @property
    def suffix(self) -> str:
        return self._place.suffix

    @property
    def parts(self) -> tuple[str, ...]:
        return self._place.parts

    @property
    def parent(self) -> PurePosixPath:
        return self._place.parent

    @cached_property
    def size(self) -> int:
        with self.reading():
            system, path = self._system()
            return int(system.size(path) or 0)

    def identity(self) -> dict[str, Any]:
        """What tells a resumed job whether this is still the same file."""
        return {"url": hashlib.sha256(str(self._place).encode()).hexdigest(), "size": self.size}

    def open(self) -> IO[bytes]:
        with self.reading():
            system, path = self._system()
            file = system.open(path, "rb", block_size=BLOCK_BYTES, cache_type="blockcache")
        return io.BufferedReader(_Stream(self, file))

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report a failure of the transfer as such, so that it is not taken for a damaged file."""
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # each protocol's library has errors of its own
            cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            if isinstance(error, FileNotFoundError):
                cause = "the server does not answer, or has no such file"
            raise Unreachable(
                f"cannot read {self}: {cause}. Check the URL, or copy the file here first"
            ) from None

    def _system(self) -> tuple[Any, str]:
        import fsspec.core

        return fsspec.core.url_to_fs(self.text)


class _Stream(io.RawIOBase):
    """A file of fsspec's whose failures name its URL."""

    def __init__(self, url: Url, file: Any) -> None:
        self._url, self._file = url, file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._url.reading():
            self._file.seek(offset, whence)
            return int(self._file.tell())

    def readinto(self, buffer: Any) -> int:
        with self._url.reading():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


Location = Path | Url


def location(given: PathLike | Url) -> Location:
    """A `Url` for text such as `root://host//file.root`, and else a `Path`."""
    if isinstance(given, Url):
        return given
    return Url(given) if isinstance(given, str) and _SCHEME.match(given) else Path(given)


def local_path(given: PathLike) -> Path:
    """For inputs whose companions are found by listing their folder, which a URL does not allow."""
    if isinstance(place := location(given), Url):
        raise InputError(f"{place} is a URL, but this input must be on disk: copy it here first")
    return place


def size_of(place: Location) -> int:
    """In bytes."""
    return place.size if isinstance(place, Url) else place.stat().st_size
