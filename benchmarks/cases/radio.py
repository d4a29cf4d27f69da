"""The radio trigger. Training and export take minutes, and docs/radio.md times them apart."""

import numpy as np

from benchmarks.cases import Case
from unhelix.radio import MatchedFilter, Site, Trigger, envelope_peak, simulate
from unhelix.radio.datasets import write_recording
from unhelix.radio.measured import Recording


def cases(size, folder):
    count, milliseconds = (10_000, 2) if size == "small" else (300_000, 100)
    samples = 250_000 * milliseconds
    sample, trigger = simulate(Site(), count, 100, seed=91), Trigger.load()
    traces, matched = sample.background, MatchedFilter(sample.covariance)
    raw = np.random.default_rng(91).integers(-30, 30, samples, np.int16)
    write_recording(folder / "recording.npz", Site(), milliseconds, seed=91)

    yield Case("radio simulate", "array", lambda: simulate(Site(), count, 100), count, "traces")
    yield Case("radio score", "array", lambda: trigger.score(traces, 30), count, "traces")
    yield Case("radio matched filter", "array", lambda: matched.score(traces), count, "traces")
    yield Case("radio envelope", "array", lambda: envelope_peak(traces), count, "traces")
    yield Case(
        "radio resample", "array", lambda: Recording.from_array(raw, 500), samples, "samples"
    )
    scan = ["radio", "scan", folder / "recording.npz", "--false-rate", 10_000]
    yield Case("radio scan", "command", [*scan, "--out", folder / "hits.csv"], samples, "samples")
    if size == "large":
        evaluate = ["radio", "evaluate", "--backgrounds", count, "--signals", count // 5]
        yield Case("radio evaluate", "command", [*evaluate, "--out", folder / "e"], count, "traces")
