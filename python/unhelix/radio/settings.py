"""The sizes of the networks and how they are trained and built. Reading these loads no JAX."""

import re
from dataclasses import dataclass

from unhelix.errors import InputError
from unhelix.settings import Settings, setting


@dataclass(frozen=True)
class Architecture(Settings):
    """The sizes of the layers. The defaults give:

        notch filter  conv 191                                                   191 parameters
        denoiser      conv 13 x 4, ReLU -> conv 13                               109 parameters
        classifier    (denoised, filtered, unfiltered) -> conv 7 x 10, ReLU
                      -> conv 1 x 6, ReLU, max of 4 -> conv 7 x 4, ReLU, max of 2
                      -> conv 13 x 6, ReLU -> conv 1 x 8, ReLU -> conv 1         841 parameters

    ReLU is a rectifier. The paper's two networks have about as many parameters together. Unlike
    them, these are convolutions throughout, so that they run on a stream. The classifier also sees
    the unfiltered samples, since under weak lines a partial notch is best. After training, one
    more channel is added, which raises the score of any sample above 16 times the noise RMS.
    """

    notch_taps: int = setting(191, "taps of the notch filter, an odd number", within=(7, 255))
    denoiser_filters: int = setting(4, "channels inside the denoiser", within=(2, 32))
    denoiser_taps: int = setting(13, "taps of its filters", choices=range(1, 32, 2))
    envelopes: int = setting(6, "channels of the classifier's envelope layer", within=(2, 32))
    features: int = setting(4, "channels of its pulse-shape layer", within=(2, 32))
    feature_taps: int = setting(7, "taps of that layer, 16 ns apart", choices=(1, 3, 5, 7))
    context: int = setting(6, "channels of the layer that looks around a pulse", within=(3, 32))
    hidden: int = setting(8, "width of its dense layer", within=(3, 64))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.notch_taps % 2 == 0:
            raise InputError(f"notch_taps must be odd, got {self.notch_taps}")


@dataclass(frozen=True)
class Training(Settings):
    """How the networks are trained.

    Both are trained together on squared error and cross-entropy, in floating point and then with
    high-granularity quantisation (HGQ), which learns each weight's bits. Unlike in the paper,
    training starts from the envelope's peak behind a notch filter, and draws pulse-like noise more
    often, with weights that undo this. It sees both lone traces and stretches of a stream, with
    pulses from below the noise to beyond the ADC's rails.
    """

    steps: int = setting(8000, "steps before quantisation", within=(1, 10_000_000))
    batch: int = setting(256, "examples in a step", within=(16, 16_384))
    learning_rate: float = setting(4e-3, "peak learning rate", within=(1e-6, 0.1))
    mse_weight: float = setting(
        30.0, "weight of the denoiser's squared error beside the cross-entropy", within=(0, 1000)
    )
    drift: float = setting(0.2, "how far the lines may move", unit="MHz", within=(0, 5))
    beta: float = setting(1.8e-7, "HGQ's loss per bit operation", within=(0, 1e-3))
    bits: int = setting(12, "most bits of a layer's input, beside its sign", within=(4, 14))
    seed: int = setting(0, "seed of all random numbers", within=(0, 2**63 - 1))


@dataclass(frozen=True)
class Firmware(Settings):
    part: str | None = setting(None, "FPGA part (default: that of hls4ml)")
    clock: float = setting(200.0, "clock frequency", unit="MHz", within=(20, 1000))
    reuse_factor: int = setting(
        1, "clock cycles for each sample, over which a multiplier is reused", within=(1, 1024)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        # hls4ml writes the name into Tcl scripts as it stands.
        if self.part is not None and not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,79}", self.part, re.A):
            raise InputError(
                "part must be an FPGA's name of letters, digits and hyphens, such as "
                f"xc7z020clg400-1, got {self.part!r}"
            )
