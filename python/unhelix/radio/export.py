"""Firmware: an hls4ml project, and the proof that its C simulation matches the model."""

import contextlib
import io
import math
import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from unhelix.errors import InputError
from unhelix.radio import band, hls_model
from unhelix.radio.band import PULSE_WINDOW, RATE, SAMPLES
from unhelix.radio.extra import hls4ml
from unhelix.radio.settings import Firmware
from unhelix.radio.stimulus import Counts, check_traces, refuse_unfit
from unhelix.radio.trigger import Trigger, gain
from unhelix.storage.manifest import staged_project
from unhelix.storage.output import PathLike, refuse_existing

PROJECT = "radio_trigger"
#: The windows of an unbroken stream overlap, so that every pulse lies well inside one.
_WINDOWS_A_SECOND = RATE * 1e6 / (PULSE_WINDOW[1] - PULSE_WINDOW[0])


def throughput(firmware: Firmware) -> str:
    """The most traces a second that the design allows. Only synthesis can tell what it reaches.

    The layers work side by side, each on one sample in `reuse_factor` cycles. The slowest is the
    pedestal's filter, which spans a trace and also reads 127 zeros on either side of it.
    """
    cycles = (3 * SAMPLES - 2) * firmware.reuse_factor
    rate = firmware.clock * 1e6 / cycles
    return (
        f"{cycles:,} cycles a trace at {firmware.clock:g} MHz: at most {rate:,.0f} traces a "
        f"second, so an unbroken stream needs {math.ceil(_WINDOWS_A_SECOND / rate)} copies"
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
    refuse_unfit(trigger, noise_rms, traces)
    firmware = firmware or Firmware()
    if shutil.which("g++") is None:
        raise OSError("the C simulation needs g++, which is not on the PATH")
    refuse_existing(folder, overwrite=overwrite)
    model = hls_model.firmware_model(trigger.network, float(gain(noise_rms)))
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
