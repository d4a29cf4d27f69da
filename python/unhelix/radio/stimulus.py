"""What the firmware's port takes, and the counts on which both kinds of firmware are checked."""

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.radio.band import SAMPLES
from unhelix.radio.generator import PRESETS, Site, log_uniform, shower_pulses
from unhelix.radio.samples import random_stream
from unhelix.radio.trigger import Trigger

#: The counts that the port takes, and the background RMS that leaves room for a pulse among them.
PORT_RANGE, RMS_RANGE = (-(2**15), 2**16 - 1), (0.5, 8192)
#: Traces' worth of a stream that leave several triggers between its ends.
_SHORTEST_STREAM = 32

Counts = NDArray[np.int32]


def refuse_unfit(trigger: Trigger, noise_rms: float, traces: int) -> None:
    if not trigger.network.quantised:
        raise InputError(f"the {trigger.use} network is not fixed point, so it cannot be exported")
    if not 1 <= traces <= 1_000_000:
        raise InputError(f"traces must be between 1 and 1,000,000, got {traces}")
    if not RMS_RANGE[0] <= noise_rms <= RMS_RANGE[1]:
        raise InputError(
            f"noise_rms must be between {RMS_RANGE[0]} and {RMS_RANGE[1]} counts of an ADC of up "
            f"to 16 bits, got {noise_rms:g}"
        )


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


def check_stream(count: int, noise_rms: float, seed: int = 0) -> Counts:
    """Unbroken noise with pulses of every height, and then `check_traces` end to end."""
    rng, half = random_stream(seed, "export stream"), max(count, _SHORTEST_STREAM) // 2
    calm = Site().recording(half * SAMPLES, rng).reshape(half, SAMPLES)
    struck = calm[::4]
    struck += (
        log_uniform(rng, (0.3, 100), len(struck))[:, None] * shower_pulses(len(struck), rng)[0]
    )
    counts = np.clip(np.rint(noise_rms * calm + 2048), *PORT_RANGE).astype(np.int32)
    return np.concatenate([counts, check_traces(half, noise_rms, seed)]).ravel()
