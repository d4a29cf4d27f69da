"""What a job must provide to be run in ranges."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar

from numpy.typing import NDArray

T_co = TypeVar("T_co", covariant=True)

#: The result of one range: plain arrays, which are stored without pickling.
Part = Mapping[str, NDArray[Any]]


class Job(Protocol[T_co]):
    """Work on events 0 to `n_events`, of which each depends on no other.

    A job is pickled to each worker, which keeps it: what it builds on first use, in a
    `functools.cached_property`, is built once per worker.
    """

    @property
    def n_events(self) -> int: ...

    @property
    def range_size(self) -> int:
        """The most events in one range."""

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names that `merge` writes."""

    @property
    def identity(self) -> Mapping[str, Any]:
        """All that decides the result: JSON values, and a `Path` for each input file.

        A job resumes only if these, and the size and time of those files, are unchanged.
        """

    def process(self, events: range, tick: Callable[[], object]) -> Part:
        """Work through `events`, calling `tick` after each."""

    def merge(self, parts: Iterator[Part], folder: Path) -> T_co:
        """Write the outputs into `folder`, from the parts in event order."""
