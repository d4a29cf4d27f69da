"""CPU time of the stages of a sequencer, which ACTS itself reports only as wall time in a file."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import acts
import acts.examples


class FunctionStage(acts.examples.IAlgorithm):
    """A sequencer stage that calls `function(context)` for each event."""

    def __init__(self, name: str, function: Callable[[Any], object]) -> None:
        super().__init__(name, acts.logging.WARNING)
        self.function = function

    def execute(self, context: Any) -> Any:
        self.function(context)
        return acts.examples.ProcessCode.SUCCESS


class StageClock:
    """Adds up, over events and threads, the CPU time from one `mark` to the next."""

    def __init__(self) -> None:
        self._seconds = defaultdict[str, float](float)
        self._lock = threading.Lock()
        self._started: dict[int, float] = {}

    @property
    def seconds(self) -> dict[str, float]:
        """By stage, in the order in which they run."""
        return dict(self._seconds)

    def add(self, seconds: Mapping[str, float]) -> None:
        with self._lock:
            for name, spent in seconds.items():
                self._seconds[name] += spent

    def mark(self, s: Any, name: str | None = None) -> None:
        """Charge all that was added to `s` since the last mark to `name`, or to nothing."""

        def tick(context: Any) -> None:
            if name is not None:
                self.add({name: time.thread_time() - self._started[context.threadId]})
            self._started[context.threadId] = time.thread_time()

        s.addAlgorithm(FunctionStage("StageClock", tick))
