"""What `everything.py` times. Each module here yields `Case`s from `cases(size, folder)`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Case:
    """One feature through one interface, on `count` of `unit`."""

    feature: str
    interface: Literal["array", "command", "stage"]
    #: A function, or the arguments of an `unhelix` command, which runs in a fresh process.
    work: Callable[[], object] | Sequence[object]
    count: int
    unit: str
    #: The function returns the seconds to report, such as one stage's share of a sequencer run.
    self_timed: bool = False
