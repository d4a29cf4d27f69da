"""What an `add...` function leaves for later ones, since a sequencer cannot list its stages."""

from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary


@dataclass
class Notes:
    clusterCharge: Any = None  #: the stage of `addClusterCharge`
    fastTracks: Any = None  #: the `FastTracks` of the last `addHelixTracking`
    trackTables: dict[str, str] = field(default_factory=dict)  #: by the key of ACTS's container
    simulationTables: dict[tuple[str, str], Any] = field(default_factory=dict)  #: by their inputs
    smeared: bool = False  #: whether `addSimulation` digitised by smearing alone

    @property
    def defaultTracks(self) -> tuple[str, str | None]:
        """The keys of `addHelixTracking`'s table and points, or else that of ACTS's container."""
        fast = self.fastTracks
        return (fast.table, fast.spacePoints) if fast else ("tracks", None)


_notes = WeakKeyDictionary[Any, Notes]()


def sequencerOf(s: Any) -> Any:
    """The sequencer itself, if `s` stands in for one."""
    return getattr(s, "sequencer", s)


def notesOf(s: Any) -> Notes:
    return _notes.setdefault(sequencerOf(s), Notes())
