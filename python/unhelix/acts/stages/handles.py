"""What Python stages are made of: handles on the whiteboard, and its tables as numpy arrays."""

from collections.abc import Callable
from typing import Any

import acts
import acts.arrow
import acts.examples
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]


class FunctionStage(acts.examples.IAlgorithm):
    """A sequencer stage that calls `function(context)` for each event."""

    def __init__(self, name: str, function: Callable[[Any], object]) -> None:
        super().__init__(name, acts.logging.WARNING)
        self.function = function

    def execute(self, context: Any) -> Any:
        self.function(context)
        return acts.examples.ProcessCode.SUCCESS


def _isOurs(stage: Any) -> bool:
    code = stage.function if isinstance(stage, FunctionStage) else type(stage)
    return getattr(code, "__module__", "").startswith("unhelix.")


def _tolerateNan(stage: Any) -> None:
    """Our tables say "not measured" with NaN, and ACTS counts comparing a NaN as an error."""
    execute = stage.execute

    def tolerant(context: Any) -> Any:
        if context.fpeMonitor is None:
            return execute(context)
        with acts.examples.FpeMonitor.context() as monitor:
            code = execute(context)
            if not monitor.result.count(acts.examples.FpeType.FLTINV):
                context.fpeMonitor.result.merge(monitor.result)
        return code

    stage.execute = tolerant


def readHandle(stage: Any, kind: Any, key: str) -> Any:
    """A handle by which `stage` reads the whiteboard's `key`: `handle(context.eventStore)`.

    A stage of yours that reads a table may compute with its NaNs without failing the run.
    """
    if kind is acts.arrow.ArrowTable and not _isOurs(stage):
        _tolerateNan(stage)
    vars(stage).setdefault("keysRead", []).append(key)
    handle = acts.examples.ReadDataHandle(stage, kind, key)
    handle.initialize(key)
    return handle


def writeHandle(stage: Any, kind: Any, key: str) -> Any:
    """A handle by which `stage` writes the whiteboard's `key`: `handle(context, value)`."""
    handle = acts.examples.WriteDataHandle(stage, kind, key)
    handle.initialize(key)
    return handle


def eventColumn(table: Any, name: str) -> NDArray[Any]:
    """A column of one of ACTS's Arrow tables, which hold an event as one row of lists."""
    return table[name].chunk(0).values.to_numpy(zero_copy_only=False).copy()


def tableColumns(table: Any) -> Columns:
    """The columns of one of our own flat tables, copied so that they outlive the event."""
    return {name: table[name].to_numpy().copy() for name in table.column_names}
