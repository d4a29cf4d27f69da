"""A sequencer with the defaults that suit the wheel of ACTS."""

from typing import Any

import acts
import acts.examples


class _TrappingSequencer(acts.examples.Sequencer):
    """Stops at a floating-point error in a Python stage or in the kernels that it calls."""

    def addAlgorithm(self, algorithm: Any) -> None:
        if not type(algorithm).__module__.startswith("acts."):
            execute, name = algorithm.execute, algorithm.name()

            def checked(context: Any) -> Any:
                code = execute(context)
                for kind in acts.examples.FpeType.values:
                    if context.fpeMonitor.result.count(kind):
                        raise FloatingPointError(
                            f"{kind.name} in stage {name!r}, event {context.eventNumber}"
                        )
                return code

            algorithm.execute = checked
        super().addAlgorithm(algorithm)


def makeSequencer(
    events: int | range, *, numThreads: int = 1, logLevel: Any = None, trapFpes: bool = True
) -> Any:
    """A quiet sequencer over these events, which writes no file of timings.

    With `trapFpes`, any floating-point error in a Python stage, ours or yours, ends the run.
    Those of ACTS's own stages do not, as they would by default: FATRAS underflows in about one
    pile-up event in twenty, and the CKF now and then divides by zero.
    """
    events = events if isinstance(events, range) else range(events)
    if events.step != 1 or events.start < 0 or not events:
        raise ValueError(f"events must be one or more consecutive event numbers, got {events}")
    trap = trapFpes and acts.examples.FpeMonitor.supported
    return (_TrappingSequencer if trap else acts.examples.Sequencer)(
        skip=events.start,
        events=len(events),
        numThreads=numThreads,
        logLevel=acts.logging.FATAL if logLevel is None else logLevel,
        outputDir="",
        trackFpes=trap,
        failOnUnmaskedFpe=False,
    )
