"""Which files belong together, going by their names."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath

from unhelix.io.location import Location, Url
from unhelix.io.tables import PARQUET_SUFFIXES

_TEXT = [f".{kind}{packed}" for kind in ("csv", "tsv") for packed in ("", ".gz", ".bz2", ".zst")]
TABLE_SUFFIXES = (*_TEXT, ".root", *PARQUET_SUFFIXES)
#: Such files are as often notes as tables.
LOOSE_SUFFIXES = (".txt", ".txt.gz", ".dat", ".dat.gz")
_SUFFIX = re.compile(f"({'|'.join(map(re.escape, TABLE_SUFFIXES + LOOSE_SUFFIXES))})$", re.I)

#: Of several files for the same events, the first kind is read: measured positions before true.
_KINDS = (r"measurements?", r"space[_-]?points?", r"clusters", r"(?:tracker_|sim)?hits")
_HITS = re.compile("|".join(f"({kind})" for kind in _KINDS), re.IGNORECASE)
_OTHER_TABLES = re.compile(
    r"(event\d+-)?(truth|particles|cells|detectors|layer-volumes|surface-grids|tracks|seeds?"
    r"|submission|timing|performance|measurement-simhit-map|calo_hits)(?![a-z])",
    re.IGNORECASE,
)
#: The word for the hits may be in the names of so many folders above the file, too.
_FOLDERS_ABOVE = 4


def stem(name: str) -> str:
    return _SUFFIX.sub("", name)


def tables_under(folder: Path) -> list[Path]:
    """All that may be tables at any depth, but for hidden ones, in natural order."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = [
            name for name in folders if name[0] != "." and Path(parent, name).resolve() not in seen
        ]
        found += [Path(parent, name) for name in names if name[0] != "." and _SUFFIX.search(name)]
    return sorted(found, key=_natural_order)


class Neighbours:
    """Finds the files that go with a hit file. Each folder is listed once.

    A server need not list its folders, so the neighbours of a URL are among the `urls` given.
    """

    def __init__(self, urls: Iterable[Url] = ()) -> None:
        self._listed: dict[str, dict[str, list[Location]]] = {}
        self._remote: dict[str, dict[str, list[Location]]] = {}
        for url in urls:
            folder = self._remote.setdefault(str(url.parent), {})
            folder.setdefault(stem(url.name).lower(), []).append(url)

    def companion(self, path: Location, kinds: Sequence[str]) -> Location | None:
        """The first table that is named like `path`, with one of `kinds` for the word for its hits.

        The word may be in the names of the folders above as well, as in `hits/hits_0.parquet`. A
        name without it gains the kind at its end: `run2_particles.csv` goes with `run2.csv`.
        """
        ending = path.name[len(stem(path.name)) :].lower().removesuffix(".gz")
        for kind in kinds:
            for folder, name in _renamings(path, kind):
                remote = isinstance(path, Url)
                listing = self._remote.get(folder, {}) if remote else self._listing(folder)
                if files := listing.get(name.lower()):
                    return min(files, key=lambda f: (ending not in f.name.lower(), f.name))
        return None

    def _listing(self, folder: str) -> dict[str, list[Location]]:
        if folder not in self._listed:
            listing = self._listed[folder] = {}
            for file in Path(folder).glob("*"):
                if _SUFFIX.search(file.name):
                    listing.setdefault(stem(file.name).lower(), []).append(file)
        return self._listed[folder]


def same_events(path: Location) -> tuple[PurePath, str]:
    """What the files share that hold one set of events in several forms."""
    word = _hits_word(path.name)
    name = path.name[: word.start()] + "*" + path.name[word.end() :] if word else path.name
    return path.parent, name.removesuffix(".gz")


def rank(path: Location) -> int:
    """Lowest for the form that is best to read."""
    word = _hits_word(path.name)
    return (word and word.lastindex) or 0


def says_hits(path: Location) -> bool:
    """Whether the name promises hits."""
    return bool(_hits_word(path.name)) and not says_other(path)


def says_other(path: Location) -> bool:
    """Whether the name is one that ACTS or TrackML give to another table."""
    return bool(_OTHER_TABLES.match(path.name))


def event_number(path: Location) -> int | None:
    """The number in a name like `event000000042-hits.csv`."""
    found = re.search(r"event[_-]?(\d{1,18})(?!\d)", path.name, re.IGNORECASE)
    return int(found[1]) if found else None


def _renamings(path: Location, kind: str) -> Iterator[tuple[str, str]]:
    """Folder and stem of each place where a companion may lie, the nearest first."""
    *folders, name = path.parts
    own = stem(name)
    renamed = _renamed(own, kind)
    if renamed != own:
        yield str(path.parent), renamed
    else:
        yield from ((str(path.parent), f"{own}{mark}{kind}") for mark in "-_.")
    for level in range(len(folders) - 1, max(len(folders) - 1 - _FOLDERS_ABOVE, 0), -1):
        if _hits_word(folders[level]):
            folders[level] = _renamed(folders[level], kind)
            yield str(Path(*folders)), renamed


def _hits_word(name: str) -> re.Match[str] | None:
    return next(reversed(list(_HITS.finditer(name))), None)


def _renamed(name: str, kind: str) -> str:
    word = _hits_word(name)
    return name[: word.start()] + kind + name[word.end() :] if word else name


def _natural_order(file: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(file))]


def _raise(error: OSError) -> None:
    raise error
