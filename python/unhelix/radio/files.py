"""Readers of users' noise and pulses: NumPy, ROOT and CoREAS text."""

import dataclasses
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.radio import polarisation
from unhelix.radio.band import RATE, SAMPLES
from unhelix.radio.measured import FAINT, Pulses, Recording, pulse_spectra
from unhelix.storage.output import PathLike

#: Names under which a file may hold its traces, their sampling rate in MHz and their showers.
TRACE_NAMES = ("traces", "trace", "trace_ch")
RATE_NAMES = ("rate", "adc_sampling_frequency")
SHOWER_NAMES = ("shower",)
MAX_SAMPLES = 2**30
#: A pulse below this share of the strongest in its array is numerical noise.
_DUST = 1e-5
_ARRAY_FILES = (".npy", ".npz", ".root")
_COREAS_NAME = re.compile(r"raw_.*\.dat", re.IGNORECASE)


class _Table(NamedTuple):
    """Records of one length from a file, with their places in it and their showers, if named."""

    records: NDArray[Any]
    numbers: NDArray[np.int64]
    rate: float
    showers: NDArray[Any] | None
    #: Where the file nests its records, the entry of which each is a polarisation.
    entries: NDArray[np.int64]


@contextmanager
def _reading(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (EOFError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: {error}") from None


def _find(names: Sequence[str], wanted: Sequence[str]) -> str | None:
    return next((name for name in names if name.lower().rpartition("/")[2] in wanted), None)


def _trace_name(names: Sequence[str], branch: str | None) -> str:
    if branch is None:
        others = [x for x in names if not _find([x], RATE_NAMES + SHOWER_NAMES)]
        name = others[0] if len(others) == 1 else _find(names, TRACE_NAMES)
    else:
        name = branch if branch in names else _find(names, [branch.lower()])
    if name is None:
        problem = f"there is no {branch!r}" if branch else "name the branch that holds the traces"
        raise InputError(f"{problem}; the file has {', '.join(names[:40]) or 'no arrays'}")
    return name


def _numpy_columns(path: Path, branch: str | None) -> list[Any]:
    with path.open("rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise InputError("it is not a NumPy file")
    loaded = np.load(path, mmap_mode="r")
    if isinstance(loaded, np.ndarray):
        return [loaded, None, None]
    with loaded:
        names = loaded.files
        found = _trace_name(names, branch), _find(names, RATE_NAMES), _find(names, SHOWER_NAMES)
        return [name and loaded[name] for name in found]


def _root_columns(path: Path, branch: str | None) -> list[Any]:
    import awkward as ak
    import uproot

    with uproot.open(path) as file:
        trees = file.keys(filter_classname=["TTree", "*RNTuple"], cycle=False)
        names = [f"{tree}/{name}" for tree in trees for name in file[tree].keys()]  # noqa: SIM118
        found = _trace_name(names, branch)
        tree = next(tree for tree in trees if found.startswith(f"{tree}/"))
        beside = file[tree].keys()
        traces, rate, showers = (
            name and file[tree][name].array()
            for name in (
                found[len(tree) + 1 :],
                *(_find(beside, x) for x in (RATE_NAMES, SHOWER_NAMES)),
            )
        )
    if showers is not None:
        showers = ak.broadcast_arrays(showers, ak.num(traces, axis=-1))[0]
    return [traces, *(None if x is None else ak.ravel(x).to_numpy() for x in (rate, showers))]


def _by_length(traces: Any) -> Iterator[tuple[NDArray[Any], NDArray[np.int64]]]:
    """Rectangular groups of the innermost lists, and each list's place among them all."""
    if isinstance(traces, np.ndarray) or traces.ndim == 1:
        records = np.atleast_2d(np.asarray(traces))
        count = int(np.prod(records.shape[:-1]))
        yield records.reshape(count, records.shape[-1]), np.arange(count)
        return
    import awkward as ak

    while traces.ndim > 2:
        traces = ak.flatten(traces)
    lengths = np.asarray(ak.num(traces))
    for length in np.unique(lengths[lengths > 0]):
        yield traces[lengths == length].to_numpy(), np.flatnonzero(lengths == length)


def _entries(traces: Any) -> NDArray[np.int64]:
    """For each innermost list, the list that holds it; or itself, if there are only two axes."""
    if isinstance(traces, np.ndarray) or traces.ndim == 1:
        shape = np.shape(traces)
        return np.arange(int(np.prod(shape[:-1]))) // (max(shape[-2], 1) if len(shape) > 2 else 1)
    import awkward as ak

    if traces.ndim == 2:
        return np.arange(len(traces))
    sizes = ak.ravel(ak.num(traces, axis=traces.ndim - 2)).to_numpy()
    return np.repeat(np.arange(len(sizes)), sizes)


def _rate(stored: Any, given: float | None, length: int) -> float:
    rates = np.unique([] if stored is None else stored)
    if len(rates) > 1:
        raise InputError(f"the traces must share one sampling rate, got {rates[:5]} MHz")
    if len(rates) and given is not None and given != rates[0]:
        raise InputError(f"its sampling rate is {rates[0]:g} MHz, not the {given:g} MHz given")
    if not len(rates) and given is None and length != SAMPLES:
        raise InputError("it lacks a sampling rate: give --rate (for pulses, --pulse-rate) in MHz")
    return float(rates[0]) if len(rates) else RATE if given is None else given


def _tables(path: Path, rate: float | None, branch: str | None) -> list[_Table]:
    if path.suffix.lower() not in _ARRAY_FILES:
        raise InputError(f"the file name must end in one of {', '.join(_ARRAY_FILES)}")
    read = _root_columns if path.suffix.lower() == ".root" else _numpy_columns
    traces, stored, showers = read(path, branch)
    tables, entries = [], _entries(traces)
    for records, numbers in _by_length(traces):
        if records.dtype.kind not in "iuf" or records.size > MAX_SAMPLES:
            raise InputError(
                f"the traces must be at most 2^30 real numbers, got {records.size} {records.dtype}"
            )
        if showers is not None and np.size(showers) <= numbers.max(initial=-1):
            raise InputError(f"shower must have a value for each trace, got {np.size(showers)}")
        owners = None if showers is None else np.ravel(showers)[numbers]
        own_rate = _rate(stored, rate, records.shape[1])
        tables.append(_Table(records, numbers, own_rate, owners, entries[numbers]))
    if not tables:
        raise InputError("it holds no traces")
    return tables


def _paths(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    """Each file once, since a second copy could land in another set."""
    named = [Path(x) for x in paths] if isinstance(paths, list | tuple) else [Path(str(paths))]
    return list({path.resolve(strict=True): path for path in named}.values())


def read_recordings(
    paths: PathLike | Sequence[PathLike],
    rate: float | None = None,
    branch: str | None = None,
    *,
    polarisations: int | None = None,
    noise_rms: float | None = None,
) -> list[Recording]:
    """Read measured noise, then filter it and resample it from `rate` MHz.

    So many consecutive records are the `polarisations` of one antenna. By default they are the two
    or three that a file nests in one entry. `noise_rms` is as for `Recording.from_array`.
    """
    if polarisations is not None and not 1 <= polarisations <= polarisation.MOST:
        raise InputError(f"polarisations must be 1, 2 or 3, got {polarisations}")
    recordings = []
    for path in _paths(paths):
        with _reading(path):
            for table in _tables(path, rate, branch):
                if len(table.records) % (polarisations or 1):
                    raise InputError(
                        f"its {len(table.records)} records do not divide into antennas of "
                        f"{polarisations} polarisations"
                    )
                found = Recording.from_array(table.records, table.rate, str(path), noise_rms)
                numbers = table.numbers[found.numbers]
                entries = (
                    numbers // polarisations if polarisations else table.entries[found.numbers]
                )
                recordings.append(dataclasses.replace(found, numbers=numbers, entries=entries))
    return recordings


def _coreas_pulse(data: bytes) -> NDArray[np.complex64]:
    """The stronger horizontal component of a table of time in s, E north, E west and E up."""
    text = data.decode("utf-8-sig", errors="replace").translate(str.maketrans(',;"', "   "))
    numeric = re.compile(r"\s*[-+]?\.?\d\S*\s+[-+]?\.?\d")
    lines = [line for line in text.splitlines() if line.strip()]
    first = next((i for i, line in enumerate(lines) if numeric.match(line)), None)
    table = np.empty((0, 0)) if first is None else np.loadtxt(lines[first:], ndmin=2)
    if table.shape[1] != 4 or len(table) < 2:
        raise InputError(
            "a CoREAS table must have rows of time, Ex, Ey and Ez with decimal points, "
            f"got {len(table)} rows of {table.shape[1]} numbers"
        )
    step = (table[-1, 0] - table[0, 0]) / (len(table) - 1)
    if not (step > 0 and np.allclose(np.diff(table[:, 0]), step, rtol=0.01, atol=0)):
        raise InputError("the times in the first column must rise in equal steps")
    fields = table[:, 1:3].T
    # Undo the scaling of `pulse_spectra`, to compare one antenna with another.
    spectra = pulse_spectra(fields, 1e-6 / step) * np.float32(np.abs(fields).max() / step)
    return spectra[np.abs(spectra).sum(axis=1).argmax()]


def _array_pulses(table: _Table) -> NDArray[np.complex64]:
    """Filtered spectra, which are zero for empty polarisations."""
    spectra = pulse_spectra(table.records, table.rate)
    heights = np.abs(spectra).sum(axis=1)
    strongest = np.zeros(table.entries.max() + 1, heights.dtype)
    np.maximum.at(strongest, table.entries, heights)
    spectra[heights < np.maximum(FAINT * strongest[table.entries], _DUST * heights.max())] = 0
    return spectra


def _coreas_tables(path: Path) -> Iterator[tuple[object, str, bytes]]:
    """Each table's shower, which is its folder, and its name and content."""
    if path.is_dir():
        for file in sorted(path.resolve().rglob("*")):
            if _COREAS_NAME.fullmatch(file.name):
                yield file.parent, file.name, file.read_bytes()
    elif path.name.lower().endswith((".tar", ".tar.gz", ".tgz")):
        with tarfile.open(path) as archive:
            for member in archive:
                inner = PurePosixPath(member.name)
                if _COREAS_NAME.fullmatch(inner.name) and member.isfile():
                    content = archive.extractfile(member)
                    yield (path, inner.parent), inner.name, content.read() if content else b""
    else:
        yield path.resolve().parent, "", path.read_bytes()


def read_pulses(
    paths: PathLike | Sequence[PathLike], rate: float | None = None, branch: str | None = None
) -> Pulses:
    """Read simulated pulses and filter them.

    A CoREAS folder is one shower. So is a NumPy or ROOT file, unless it has a `shower` column.
    """
    showers: dict[object, list[NDArray[np.complex64]]] = {}
    simulated = set()
    for path in _paths(paths):
        with _reading(path):
            if path.suffix.lower() in _ARRAY_FILES:
                for table in _tables(path, rate, branch):
                    owners = [path] * len(table.records) if table.showers is None else table.showers
                    for owner, spectrum in zip(owners, _array_pulses(table), strict=True):
                        showers.setdefault(owner, []).append(spectrum)
                continue
            found = False
            for owner, name, data in _coreas_tables(path):
                with _reading(name or "as CoREAS text"):
                    showers.setdefault(owner, []).append(_coreas_pulse(data))
                simulated.add(owner)
                found = True
            if not found:
                raise InputError("it holds no CoREAS raw_*.dat file")
    kept = []
    for owner, group in showers.items():
        heights = np.abs(group).sum(axis=1)
        kept.append(np.array(group)[heights > (owner in simulated) * FAINT * heights.max()])
    if not sum(map(len, kept)):
        raise InputError("no pulse has any power between 30 and 80 MHz")
    return Pulses(np.concatenate(kept), np.repeat(np.arange(len(kept)), list(map(len, kept))))
