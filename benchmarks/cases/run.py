"""`unhelix run`, the paper's own algorithm, and truth matching."""

import numpy as np

import unhelix
from benchmarks.cases import Case
from unhelix.validation import match


def cases(size, folder):
    small = size == "small"
    rng, n = np.random.default_rng(905), 10_000 if small else 2_000_000
    x, y, z = rng.uniform(-1000, 1000, (3, n))
    axis = {"xc": 2000.0, "yc": 100.0, "nu": 1.3}
    R, L = unhelix.unravel(x, y, z, **axis)
    unhelix.peaks(R[:1], L[:1], delta_r=1, delta_l=1)  # imports awkward
    yield Case("unravel", "array", lambda: unhelix.unravel(x, y, z, **axis), n, "hits")
    yield Case("peaks", "array", lambda: unhelix.peaks(R, L, delta_r=0.04, delta_l=4), n, "hits")

    few = n // (10 if small else 100)
    region = {"xc": (2000, 2010), "yc": (0, 10), "nu": (1, 1.2), "radius": (1900, 2100)}
    points = x[:few], y[:few], z[:few]
    yield Case("scan", "array", lambda: unhelix.scan(*points, **region), few, "hits")

    tracks = np.arange(0, n + 1, 10), np.arange(n), np.sort(rng.integers(0, n // 10, n)), n // 10
    yield Case("truth matching", "array", lambda: match(*tracks), n // 10, "tracks")

    events, source = (1, ["--source", "gun"]) if small else (2, [])
    for tracking in ("fast",) if small else ("ckf", "fast"):
        options = ["--events", events, "--seed", 905, "--tracking", tracking, *source]
        command = ["run", *options, "--out", folder / tracking]
        yield Case(f"run --tracking {tracking}", "command", command, events, "events")
    if not small:
        options = ["--events", 1, "--pileup", 0, "--tracks", 50, "--references", 100]
        command = ["unravel", *options, "--out", folder / "bootstrap"]
        yield Case("unravel", "command", command, 100, "references")
