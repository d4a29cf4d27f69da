"""A user's HepMC3 file, read by event number."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from unhelix.acts.sources.particles import (
    LEAST_TRACK,
    Floats,
    Particles,
    Reach,
    blank_particles,
    first_of_cascade,
    in_acceptance,
    last_flown,
    moved,
)
from unhelix.acts.sources.species import charge_of, is_parton, listed_mass
from unhelix.errors import InputError
from unhelix.storage.modelfile import refuse_lfs_pointer
from unhelix.storage.output import PathLike

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CODECS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd, ".zstd": zstd}
#: HepMC's status of a particle that has not decayed, and of a beam.
STABLE, BEAM = 1, 4
#: Events read at once, so that threads which ask out of order do not rewind a compressed file.
BLOCK = 32
#: A vertex within this many mm of the origin lies on it.
ORIGIN = 1e-6


class HepMCFile:
    """The charged particles of each event of an ASCII HepMC3 file, compressed or not.

    `charges` are those of PDG codes that Pythia's table lacks, or has otherwise.
    """

    def __init__(self, path: PathLike, charges: Mapping[int, float] | None = None) -> None:
        self.path, self._charges = Path(path), charges
        refuse_lfs_pointer(self.path)
        self._file: IO[bytes] = CODECS.get(self.path.suffix.lower(), io).open(self.path, "rb")
        self._texts: dict[int, bytes] = {}
        with self._reading():
            self._starts = self._index()
            self._file.seek(0)
            self._header = self._file.read(self._starts[0]).removeprefix(b"\xef\xbb\xbf").lstrip()

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def event(
        self, number: int, vertex: Floats, reach: Reach | None = None
    ) -> tuple[Particles, int, float]:
        """The particles, own number and first weight of the file's event `number`, from 0.

        It is moved to `vertex`, unless the file has already moved it away from the origin.
        Only one thread may call this.
        """
        import pyhepmc.io

        if not 0 <= number < len(self):
            raise InputError(f"{self.path} holds {len(self)} events, so it has no event {number}")
        text = (self._header + self._text(number)).replace(b"\r\n", b"\n")
        hepmc2 = b"IO_GenEvent" in self._header
        reader = pyhepmc.io.ReaderAsciiHepMC2 if hepmc2 else pyhepmc.io.ReaderAscii
        pyhepmc.Setup.print_errors = pyhepmc.Setup.print_warnings = False
        pyhepmc.Setup.debug_level = 0
        with pyhepmc.io.pyiostream(io.BytesIO(text)) as stream:
            event = reader(stream).read()
        if event is None:
            raise InputError(f"event {number} of {self.path} is cut short or is not valid HepMC3")
        try:
            particles = _flying(event, self._charges)
        except InputError as error:
            raise InputError(f"event {number} of {self.path}: {error}") from None
        if any(np.abs(tuple(each.position)[:3]).max() < ORIGIN for each in event.vertices):
            moved(particles, vertex)
        seen = particles[in_acceptance(particles, reach or Reach())]
        if not np.isfinite(weight := next(iter(event.weights), 1.0)):
            raise InputError(f"event {number} of {self.path} has the weight {weight}")
        return seen, event.event_number, weight

    def _index(self) -> list[int]:
        """Where each event starts, and where the last one ends."""
        if b"HepMC::" not in self._file.read(4096):
            raise InputError(f"{self.path} is not an ASCII HepMC3 file: it has no HepMC:: header")
        self._file.seek(0)
        starts, offset, opening = [], 0, b""
        for line in self._file:
            if line.startswith(b"E "):
                starts.append(offset)
                opening = line
            offset += len(line)
        if not starts:
            raise InputError(f"{self.path} holds no events")
        self._file.seek(starts[-1])
        last = self._file.read()
        whole = last.endswith(b"\n") and opening.split()[3:4] == [b"%d" % last.count(b"\nP ")]
        if not whole and b"END_EVENT_LISTING" not in last:
            raise EOFError(f"it ends inside event {len(starts) - 1}")
        return [*starts, offset]

    def _text(self, number: int) -> bytes:
        if number not in self._texts:
            first = number - number % BLOCK
            self._texts = {k: text for k, text in self._texts.items() if 0 < first - k <= BLOCK}
            with self._reading():
                self._file.seek(self._starts[first])
                for k in range(first, min(first + BLOCK, len(self))):
                    self._texts[k] = self._file.read(self._starts[k + 1] - self._starts[k])
        return self._texts[number]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
            raise InputError(f"{self.path} is damaged or cut short: {error}") from error


def _flying(event: Any, charges: Mapping[int, float] | None) -> Particles:
    """The particles that are stable or, whatever their status, fly before they decay."""
    import pyhepmc

    # HepMC3's own change of units misses the event's position.
    gev = 1e-3 if event.momentum_unit == pyhepmc.Units.MEV else 1.0
    mm = 10.0 if event.length_unit == pyhepmc.Units.CM else 1.0
    record, vertices = event.numpy.particles, event.vertices
    pdg, status = record.pid, record.status
    # Vertex 0 stands for the event, where a particle that has no vertex starts.
    places = mm * np.array([tuple(event.event_pos()), *(tuple(v.position) for v in vertices)])
    start, end = np.zeros((2, len(pdg)), dtype=np.int64)
    for row, vertex in enumerate(vertices, 1):
        start[[particle.id - 1 for particle in vertex.particles_out]] = row
        end[[particle.id - 1 for particle in vertex.particles_in]] = row
    momentum = gev * np.column_stack([record.px, record.py, record.pz])
    written = gev * np.abs(record.generated_mass)
    if not all(np.isfinite(each).all() for each in (places, momentum, written)):
        raise InputError("it holds a number that is not finite")

    decays = (start > 0) & (end > 0) & (status != BEAM)
    flight = np.linalg.norm(places[end, :3] - places[start, :3], axis=1) * decays
    for code in np.unique(pdg[flight > 0]).tolist():
        flight[pdg == code] *= not is_parton(code)
    incoming = np.full(len(places), -1)
    incoming[end[end > 0]] = np.flatnonzero(end > 0)
    parent = last_flown(incoming[start], flight)

    particles = blank_particles(len(pdg))
    particles["pdg"], particles["momentum"], particles["position"] = pdg, momentum, places[start]
    particles["flight"] = np.where((status == STABLE) & (flight == 0), np.inf, flight)
    particles["origin"] = places[next(iter(end[status == BEAM]), min(1, len(vertices))), :3]
    particles["mass"] = written
    for name, of in {"parent": parent, "ancestor": first_of_cascade(parent, pdg)}.items():
        particles[name], particles[f"{name}_pdg"] = of, np.where(of < 0, 0, pdg[of])
    particles = particles[particles["flight"] > LEAST_TRACK]
    for code in np.unique(particles["pdg"]).tolist():
        rows = particles["pdg"] == code
        particles["charge"][rows] = charge_of(code, charges)
        if (mass := listed_mass(code)) is not None:
            particles["mass"][rows] = mass
    return particles
