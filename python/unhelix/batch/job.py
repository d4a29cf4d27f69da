"""What a job must provide to be run in ranges."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar, runtime_checkable

from numpy.typing import NDArray

T_co = TypeVar("T_co", covariant=True)

#: The result of one range: plain arrays, which are stored without pickling.
Part = Mapping[str, NDArray[Any]]


class Job(Protocol[T_co]):
    """Work on events 0 to `n_events`, of which each depends on no other.

    A job is pickled to each worker, which keeps it: what it builds on first use, in a
    `functools.cached_property`, is built once per worker.

    For example:

        class Squares:
            n_events, range_size = 100, 10
            outputs = ("sum.txt",)
            identity = {"power": 2}  # what --resume compares; a Path stands for an input file

            def process(self, events, tick):
                return {"squares": np.array(events) ** 2}

            def merge(self, parts, folder):
                total = sum(part["squares"].sum() for part in parts)
                (folder / "sum.txt").write_text(str(total))
                return total
    """

    @property
    def n_events(self) -> int: ...

    @property
    def range_size(self) -> int:
        """The most events in one range."""

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names that `merge` writes.

        A job may also have `stale(folder)`: the names that it writes only under other settings.
        Such files of an earlier result go when that is replaced.
        """

    @property
    def identity(self) -> Mapping[str, Any]:
        """All that decides the result: JSON values, and a `Path` for each input file.

        A job resumes only if these, and the size and time of those files, are unchanged. No output
        replaces one of those files.
        """

    def process(self, events: range, tick: Callable[[], object]) -> Part:
        """Work through `events`, calling `tick` after each."""

    def merge(self, parts: Iterator[Part], folder: Path) -> T_co:
        """Write the outputs into `folder`, from the parts in event order."""


@runtime_checkable
class Piecewise(Protocol):
    """What a job adds if each range has input files of its own, which `identity` then leaves out.

    A resumed job keeps the ranges whose inputs are unchanged, and redoes the others.
    """

    def inputs_of(self, events: range) -> Any:
        """What else decides the result of these events, in the same form as `identity`."""


@runtime_checkable
class Sharing(Protocol):
    """What a job adds if all its ranges draw on data that is slow to make.

    The workers of a cluster then make that data once, between them, before any range. Without a
    cluster these are not called, so `process` must make whatever it has not been given.
    """

    def shares(self, ranges: Sequence[range]) -> Sequence[Any]:
        """The pieces of that work which these ranges need, as picklable values."""

    def make_share(self, share: Any) -> Part:
        """Make one piece, on any worker."""

    def take_share(self, part: Part) -> None:
        """Take a piece that was made. Each worker takes them all before its first range."""
