"""Which of the files and folders that a user names hold hits. The columns decide."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from unhelix.errors import InputError
from unhelix.io import edm4hep, naming
from unhelix.io.columns import NotThisTable, Table
from unhelix.io.event import Reading, Wanted
from unhelix.io.events import Span
from unhelix.io.hit_table import HitTable, Source, open_hit_table, require_hits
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
    #: Why a file that is named as one event cannot be read. That is raised in its turn, so that
    #: the events before it are finished and kept.
    fault: str = ""


def open_hits(
    source: Source, reading: Reading, wanted: Wanted, table: Table | None = None
) -> HitFile:
    """The reader for a file's layout. Raises `NotThisTable` if it holds no hits."""
    table = table or open_hit_table(source.path, reading)
    is_root = source.path.suffix.lower() == ".root"
    if is_root and "x" not in reading.columns and edm4hep.is_podio(table):
        if reading.unit != "mm":
            raise InputError(f"{source.path} is EDM4hep, whose unit is mm, got {reading.unit}")
        return edm4hep.PodioFile(cast("RootTable", table), reading, wanted)
    require_hits(table, reading)
    if reading.collections:
        raise InputError(f"collections are for EDM4hep files, and {source.path} is none")
    return HitTable(table, source, reading, wanted)


class Selection:
    """The hit files among `paths`, in order, and `notes` on what was read and what was not."""

    def __init__(self, paths: Iterable[PathLike], reading: Reading) -> None:
        self._reading, self._near = reading, naming.Neighbours()
        self._left_out: dict[Path, str] = {}
        self._notes: dict[str, None] = {}
        self._sensor_files: dict[Path, Path | None] = {}
        given = [Path(path) for path in paths]
        if not given:
            raise InputError("no hit files were given")
        self._typed, candidates = _candidates(given)

        # Of several forms of the same events, the best is looked at first.
        found: dict[Path, Indexed] = {}
        forms: dict[tuple[Path, str], Indexed] = {}
        refusals: dict[Path, InputError] = {}
        read: set[Path] = set()
        self._companions: dict[Path, Path] = {}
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
            read.update(file.source.files)
            related = (self._near.companion(path, [kind]) for kind in _COMPANIONS)
            self._companions |= {each: path for each in (*related, *file.source.files[1:]) if each}

        self.files = [found[path] for path in candidates if path in found]
        for path, refusal in refusals.items():
            self._excuse(path, refusal)
        self._adopt_particles(candidates)
        for path in given:
            if path.is_dir() and not any(each.is_relative_to(path.absolute()) for each in found):
                inside = [p for p in refusals if p.is_relative_to(path.absolute())]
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
            *self._notes,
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
            if "local0" in columns:
                source = source._replace(sensors=self._sensors_in(path.parent))
            file = HitTable(table, source, self._reading, Wanted())
        try:
            spans, fault = file.spans, ""
        except InputError as error:
            if naming.event_number(path) is None:
                raise
            spans, fault = [Span()], str(error)
        if not fault:
            self._notes |= dict.fromkeys(file.notes)
        return Indexed(source, spans, file.has_truth, file.has_deposits, fault)

    def _sensors_in(self, folder: Path) -> Path | None:
        if folder not in self._sensor_files:
            self._sensor_files[folder] = min(folder.glob("*detectors.csv*"), default=None)
        return self._sensor_files[folder]

    def _excuse(self, path: Path, refusal: InputError) -> None:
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

    def _adopt_particles(self, candidates: Iterable[Path]) -> None:
        """The only hit file goes with a plain `particles` file beside it, whatever its name."""
        if len(self.files) != 1 or not (file := self.files[0]).has_truth:
            return
        source = file.source
        for path in candidates:
            plain = path.parent == source.path.parent and naming.stem(path.name) == "particles"
            if plain and not source.truth.particles and path != source.path:
                truth = source.truth._replace(particles=path)
                self.files = [file._replace(source=source._replace(truth=truth))]


def some_of(paths: list[Path], most: int = _NAMED) -> str:
    """The first few names, each with its folder, and how many more there are."""
    shown = paths
    if len(paths) > most:  # then one name stands for all that differ from it only in their numbers
        alike: dict[str, Path] = {}
        for path in paths:
            alike.setdefault(re.sub(r"\d+", "", str(path)), path)
        shown = list(alike.values())[:most]
    names, rest = (f"{path.parent.name}/{path.name}" for path in shown), len(paths) - len(shown)
    return ", ".join(names) + f" and {rest} more" * (rest > 0)


def _candidates(given: Iterable[Path]) -> tuple[set[Path], list[Path]]:
    """The files that were typed, and with them those in the folders, each once."""
    typed = set()
    found: dict[Path, Path] = {}
    for path in given:
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
        path = path.absolute()
        if not path.is_dir():
            typed.add(path)
        for file in naming.tables_under(path) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return typed, list(found.values())


def _is_truth(path: Path) -> bool:
    """Whether the name, or that of its folder, says so."""
    words = f"{path.parent.name}/{path.name}".lower()
    return "truth" in path.name.lower() or "particles" in words
