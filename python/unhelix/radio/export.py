"""Firmware: an hls4ml project, and the proof that its C simulation matches the model."""

import contextlib
import io
import math
import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.errors import InputError
from unhelix.radio import band, keras_model
from unhelix.radio.band import SAMPLES
from unhelix.radio.extra import hls4ml
from unhelix.radio.generator import PRESETS, Site, log_uniform, shower_pulses
from unhelix.radio.samples import random_stream
from unhelix.radio.scanning import WINDOW_SECONDS
from unhelix.radio.settings import Firmware
from unhelix.radio.trigger import Trigger, gain
from unhelix.storage.manifest import staged_project
from unhelix.storage.output import PathLike, refuse_existing

PROJECT = "radio_trigger"
#: The counts that the port takes, and the background RMS that leaves room for a pulse among them.
PORT_RANGE, RMS_RANGE = (-(2**15), 2**16 - 1), (0.5, 8192)

Counts = NDArray[np.int32]


def check_traces(count: int, noise_rms: float, seed: int = 0) -> Counts:
    """Noise and pulses of every height, half on a pedestal. A tenth sit on the port's rails."""
    rng = random_stream(seed, "export")
    noise = np.concatenate([Site(preset).background(count, rng) for preset in PRESETS])
    heights = noise_rms * log_uniform(rng, (0.1, 300), count)[:, None]
    traces = noise_rms * rng.choice(noise, count) + heights * shower_pulses(count, rng)[0]
    traces[1::2] += log_uniform(rng, (1, 2**15), len(traces[1::2]))[:, None]
    # Constant, square and random: the square waves drive every filter to its largest sums.
    cycles = rng.uniform(0, 0.5, (len(traces[::10]), 1)) * np.arange(SAMPLES)
    cycles[1::2] = rng.random(cycles[1::2].shape)
    cycles[:2] = np.array([[0], [0.5]])[: len(cycles)]
    traces[::10] = np.where(cycles % 1 < 0.5, *PORT_RANGE)
    return np.clip(np.rint(traces), *PORT_RANGE).astype(np.int32)


def throughput(firmware: Firmware) -> str:
    """The most traces a second that the design allows. Only synthesis can tell what it reaches.

    The layers work side by side, each on one sample in `reuse_factor` cycles. The slowest are the
    filters that span a trace, which also read 127 zeros on either side of it.
    """
    cycles = (3 * SAMPLES - 2) * firmware.reuse_factor
    rate = firmware.clock * 1e6 / cycles
    return (
        f"{cycles:,} cycles a trace at {firmware.clock:g} MHz: at most {rate:,.0f} traces a "
        f"second, so an unbroken stream needs {math.ceil(1 / (rate * WINDOW_SECONDS))} copies"
    )


def compare(expected: band.Floats, results: Mapping[str, ArrayLike]) -> None:
    for name, scores in results.items():
        if differing := np.count_nonzero(np.ravel(scores) != expected):
            raise InputError(f"the {name} differs on {differing} of {len(expected)} traces")


def export(
    trigger: Trigger,
    folder: PathLike,
    noise_rms: float,
    *,
    traces: int = 10_000,
    firmware: Firmware | None = None,
    overwrite: bool = False,
) -> None:
    """Write the Vitis project, whose input is ADC counts with a background of `noise_rms`.

    Nothing is written unless the C simulation, the Keras model and `trigger.score` agree bit for
    bit on `traces` traces. Those go into the project's test bench.
    """
    if not trigger.network.quantised:
        raise InputError(f"the {trigger.use} network is not fixed point, so it cannot be exported")
    if not 1 <= traces <= 1_000_000:
        raise InputError(f"traces must be between 1 and 1,000,000, got {traces}")
    if not RMS_RANGE[0] <= noise_rms <= RMS_RANGE[1]:
        raise InputError(
            f"noise_rms must be between {RMS_RANGE[0]} and {RMS_RANGE[1]} counts of an ADC of up "
            f"to 16 bits, got {noise_rms:g}"
        )
    firmware = firmware or Firmware()
    if shutil.which("g++") is None:
        raise OSError("the C simulation needs g++, which is not on the PATH")
    refuse_existing(folder, overwrite=overwrite)
    model = keras_model.firmware_model(trigger.network, float(gain(noise_rms)))
    counts = check_traces(traces, noise_rms)
    inputs = counts.astype(np.float32)[..., None]
    expected = trigger.score(counts, noise_rms, check=False)
    built = asdict(firmware) | {"network": trigger.use, "noise_rms": noise_rms}
    with staged_project(folder, "radio firmware", built, overwrite=overwrite) as scratch:
        with contextlib.redirect_stdout(io.StringIO()):
            project = hls4ml.converters.convert_from_keras_model(
                model,
                output_dir=str(scratch),
                project_name=PROJECT,
                backend="Vitis",
                io_type="io_stream",
                part=firmware.part,
                clock_period=round(1e3 / firmware.clock, 3),
                hls_config={"Model": {"ReuseFactor": firmware.reuse_factor}},
            )
            project.compile()
        results = {
            "C simulation": project.predict(inputs),
            "Keras model": model.predict(inputs, batch_size=500, verbose=0),
        }
        compare(expected, results)
        _finish(scratch, Path(folder), counts, expected)


def _finish(project: Path, destination: Path, counts: Counts, scores: band.Floats) -> None:
    """Fill the test bench, and leave nothing that refers to the scratch folder."""
    config = project / "hls4ml_config.yml"
    config.write_text(config.read_text().replace(str(project), str(destination)))
    np.savetxt(project / "tb_data/tb_input_features.dat", counts, fmt="%d")
    np.savetxt(project / "tb_data/tb_output_predictions.dat", scores, fmt="%.17g")
    for library in project.glob("firmware/*.so"):
        library.unlink()
