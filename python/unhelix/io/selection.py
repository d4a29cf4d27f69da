"""Which of the files and folders that a user names hold hits. The columns decide."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, NamedTuple, cast

from unhelix.errors import InputError
from unhelix.io import edm4hep, naming
from unhelix.io.columns import NotThisTable, Table
from unhelix.io.event import Reading, Wanted
from unhelix.io.events import Span
from unhelix.io.hit_table import HitTable, Source, open_hit_table, require_hits
from unhelix.io.location import Location, Url, location
from unhelix.io.podio import is_podio
from unhelix.io.truth import TruthFiles
from unhelix.storage.output import PathLike

if TYPE_CHECKING:
    from unhelix.io.root import RootTable

HitFile = HitTable | edm4hep.PodioFile

_COMPANIONS = ("truth", "particles", "cells")
#: Of the files that are left out for one reason, so many are named.
_NAMED = 10


class Indexed(NamedTuple):
    """What one look at a hit file shows."""

    source: Source
    spans: list[Span]
    has_truth: bool
    has_deposits: bool
    has_times: bool
    #: Why a file that is named as one event cannot be read. That is raised in its turn, so that
    #: the events before it are finished and kept.
    fault: str = ""
    notes: Sequence[str] = ()


def open_hits(
    source: Source, reading: Reading, wanted: Wanted, table: Table | None = None
) -> HitFile:
    """The reader for a file's layout. Raises `NotThisTable` if it holds no hits."""
    table = table or open_hit_table(source.path, reading)
    is_root, tree = source.path.suffix.lower() == ".root", cast("RootTable", table)
    if is_root and "x" not in reading.columns and is_podio(tree):
        if reading.unit != "mm":
            raise InputError(f"{source.path} is EDM4hep, whose unit is mm, got {reading.unit}")
        return edm4hep.PodioFile(tree, reading, wanted)
    require_hits(table, reading)
    if reading.collections:
        raise InputError(f"collections are for EDM4hep files, and {source.path} is none")
    return HitTable(table, source, reading, wanted)


class Selection:
    """The hit files among `paths`, in order, and `notes` on what was read and what was not.

    `first_table` is the first of them, still open, if opening it again would be slow.
    """

    def __init__(self, paths: Iterable[PathLike], reading: Reading) -> None:
        given = [location(path) for path in paths]
        self._reading = reading
        self._near = naming.Neighbours(path for path in given if isinstance(path, Url))
        self.first_table: Table | None = None
        self._left_out: dict[Location, str] = {}
        self._sensor_files: dict[Path, Path | None] = {}
        if not given:
            raise InputError("no hit files were given")
        self._typed, candidates = _candidates(given)

        # Of several forms of the same events, the best is looked at first.
        found: dict[Location, Indexed] = {}
        forms: dict[tuple[PurePath, str], Indexed] = {}
        refusals: dict[Location, InputError] = {}
        read: set[Location] = set()
        self._companions: dict[Location, Location] = {}
        for path in sorted(candidates, key=lambda path: naming.rank(path) or 9 + _is_truth(path)):
            if path in self._companions and (not naming.says_hits(path) or path in read):
                continue
            try:
                table = open_hit_table(path, reading)
                opened = open_hits(Source(path), reading, Wanted(), table)
            except InputError as error:
                refusals[path] = error
                continue
            file = self._look_at(table, opened)
            if (better := forms.setdefault(naming.same_events(path), file)) is not file:
                ids = [{span.event_id for span in each.spans} for each in (file, better)]
                if None in ids[0] | ids[1] or ids[0] & ids[1]:
                    self._left_out[path] = "the same events in another form"
                    continue
            found[path] = file
            if isinstance(opened, edm4hep.PodioFile) and path == candidates[0]:
                self.first_table = table
            read.update(file.source.files)
            related = (self._near.companion(path, [kind]) for kind in _COMPANIONS)
            self._companions |= {each: path for each in (*related, *file.source.files[1:]) if each}

        self.files = [found[path] for path in candidates if path in found]
        for path, refusal in refusals.items():
            self._excuse(path, refusal)
        self._adopt_particles(candidates)
        for path in given:
            if isinstance(path, Path) and path.is_dir() and not any(_within(path, found)):
                inside = list(_within(path, refusals))
                if not (self.files and inside):
                    cause = refusals[inside[0]] if inside else "it has no CSV, ROOT or Parquet"
                    raise InputError(f"{path} holds no hit files: {cause}")
        read.update(path for file in self.files for path in file.source.files)
        for path in candidates:
            if path not in read:
                why = "truth that is not used" if _is_truth(path) else "not hits"
                self._left_out.setdefault(path, why)

    @property
    def notes(self) -> list[str]:
        reasons = Counter(self._left_out.values())
        return [
            *dict.fromkeys(note for file in self.files for note in file.notes),
            *(
                f"Left out, as {reason}: "
                + some_of([path for path, why in self._left_out.items() if why == reason])
                for reason in reasons
            ),
        ]

    def _look_at(self, table: Table, file: HitFile) -> Indexed:
        path, source, columns = table.path, Source(table.path), table.columns
        if isinstance(file, HitTable):
            source = source._replace(truth=TruthFiles.beside(path, columns, self._near))
            if "x" not in columns:
                source = source._replace(clusters=self._near.companion(path, ["clusters"]))
            elif columns["x"] == "clus_gx":  # only the measurements tell strips from points
                measurements = self._near.companion(path, ["measurements"])
                if measurements:
                    return self._look_at(open_hit_table(measurements, self._reading), file)
            if isinstance(path, Path) and ("local0" in columns or "variance0" in columns):
                source = source._replace(sensors=self._sensors_in(path.parent))
            file = HitTable(table, source, self._reading, Wanted())
        try:
            spans, fault = file.spans, ""
        except InputError as error:
            if naming.event_number(path) is None:
                raise
            spans, fault = [Span()], str(error)
        has = file.has_truth, file.has_deposits, file.has_times
        return Indexed(source, spans, *has, fault, () if fault else file.notes)

    def _sensors_in(self, folder: Path) -> Path | None:
        if folder not in self._sensor_files:
            self._sensor_files[folder] = min(folder.glob("*detectors.csv*"), default=None)
        return self._sensor_files[folder]

    def _excuse(self, path: Location, refusal: InputError) -> None:
        """Raise `refusal`, unless this file was never meant to hold hits."""
        other = naming.says_other(path) or (path in self._companions and _is_truth(path))
        if path in self._typed:  # as by a shell pattern, which brings all tables along
            excused = bool(self.files) and (other or _is_truth(path))
        elif isinstance(refusal, NotThisTable):
            excused = not naming.says_hits(path) or "clusters" in path.name
        else:
            excused = other or path.name.lower().endswith(naming.LOOSE_SUFFIXES)
        if not excused:
            raise refusal

    def _adopt_particles(self, candidates: Iterable[Location]) -> None:
        """The only hit file goes with a plain `particles` file beside it, whatever its name."""
        if len(self.files) != 1 or not (file := self.files[0]).has_truth:
            return
        source = file.source
        for path in candidates:
            plain = path.parent == source.path.parent and naming.stem(path.name) == "particles"
            if plain and not source.truth.particles and path != source.path:
                truth = source.truth._replace(particles=path)
                self.files = [file._replace(source=source._replace(truth=truth))]


def some_of(paths: Sequence[Location], most: int = _NAMED) -> str:
    """The first few names, each with its folder, and how many more there are."""
    shown = paths
    if len(paths) > most:  # then one name stands for all that differ from it only in their numbers
        alike: dict[str, Location] = {}
        for path in paths:
            alike.setdefault(re.sub(r"\d+", "", str(path)), path)
        shown = list(alike.values())[:most]
    names, rest = (f"{path.parent.name}/{path.name}" for path in shown), len(paths) - len(shown)
    return ", ".join(names) + f" and {rest} more" * (rest > 0)


def _within(folder: Path, files: Iterable[Location]) -> Iterator[Path]:
    return (f for f in files if isinstance(f, Path) and f.is_relative_to(folder.absolute()))


def _candidates(given: Iterable[Location]) -> tuple[set[Location], list[Location]]:
    """The files that were typed, and with them those in the folders, each once."""
    typed: set[Location] = set()
    found: dict[Location, Location] = {}
    for path in given:
        if isinstance(path, Url):
            if not path.suffix:
                raise InputError(f"a URL must name one file, with its extension, got {path}")
            typed.add(found.setdefault(path, path))
            continue
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
        path = path.absolute()
        if not path.is_dir():
            typed.add(path)
        for file in naming.tables_under(path) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return typed, list(found.values())


def _is_truth(path: Location) -> bool:
    """Whether the name, or that of its folder, says so."""
    words = f"{path.parent.name}/{path.name}".lower()
    return "truth" in path.name.lower() or "particles" in words
