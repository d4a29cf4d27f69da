"""CPU time of a call."""

import time


def timed(function, *arguments, repeats=1):
    """The result, and the least CPU time of a few calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*arguments)
        times.append(time.process_time() - start)
    return result, min(times)
