"""The trained trigger. Scoring runs in C++ and needs neither Keras nor JAX."""

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.errors import InputError
from unhelix.radio import band, streams, suitability
from unhelix.radio.band import PULSE_WINDOW, SAMPLES, Floats
from unhelix.radio.network import Network
from unhelix.storage import modelfile
from unhelix.storage.output import PathLike

KIND, VERSION = "radio trigger", 2
SHIPPED = Path(__file__).with_name("shipped.json")
#: Bits of the gain, so that its product with a centred sample is exact in single precision.
GAIN_BITS = 10
#: Beyond this range of the RMS, in any unit, single precision could overflow.
RMS_RANGE = (1e-25, 1e25)
#: What the denoiser leaves is halved where its envelope is this many times its median.
_GATE = 3.5


def gain(noise_rms: ArrayLike) -> Floats:
    """One over `noise_rms`, rounded as the firmware holds it."""
    rms = np.asarray(noise_rms, np.float64)
    low, high = RMS_RANGE
    if (wrong := ~((rms >= low) & (rms <= high))).any():
        raise InputError(f"noise_rms must be between {low:g} and {high:g}, got {rms[wrong][0]}")
    mantissa, exponent = np.frexp(1 / rms)
    return np.ldexp(np.rint(mantissa * 2**GAIN_BITS), exponent - GAIN_BITS).astype(np.float32)


def _gated(denoised: Floats) -> Floats:
    """Take out the noise that the denoiser's fixed cut leaves where little of it lay in lines."""
    envelope, length = band.envelope(denoised), denoised.shape[-1]
    level = _GATE * np.median(envelope[..., :: -(-length // 4096)], axis=-1, keepdims=True)
    return denoised / (1 + np.minimum(level / (envelope + np.float32(1e-9)), 100) ** 8)


class Trigger:
    """Scores traces and streams that are sampled at 250 MHz and limited to 30-80 MHz.

    A model holds up to three networks: `hybrid` (denoiser + classifier), `classifier` (alone)
    and `float` (the hybrid without quantisation). `use` names the one that scores.
    """

    def __init__(
        self,
        networks: Mapping[str, Network],
        provenance: Mapping[str, Any] | None = None,
        use: str = "hybrid",
    ) -> None:
        if use not in networks:
            raise InputError(f"network must be one of {', '.join(networks)}, got {use!r}")
        self.networks, self.provenance, self.use = dict(networks), dict(provenance or {}), use
        self.network = networks[use]
        self._compiled = self.network.compiled()

    def __reduce__(self) -> tuple[Any, ...]:
        return Trigger, (self.networks, self.provenance, self.use)

    def __str__(self) -> str:
        sizes = " + ".join(f"{n} in the {part}" for part, n in self.network.parameters.items() if n)
        cost = f"; an estimated {self.network.ebops:,} EBOPs a trace" if self.network.ebops else ""
        return f"{self.use}: parameters {sizes}{cost}"

    @classmethod
    def load(cls, path: PathLike | None = None) -> "Trigger":
        """The model at `path`, or else the shipped one."""

        def build(content: dict[str, Any], provenance: dict[str, Any]) -> Trigger:
            return cls({name: Network.from_dict(x) for name, x in content.items()}, provenance)

        return modelfile.load(SHIPPED if path is None else path, KIND, VERSION, build)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model file: JSON of the kind "radio trigger", with the networks by name.

        | Field of a network | Meaning |
        |---|---|
        | `notch` | `taps`, and the matrix for a record's end as `edge_steps` / 2^`edge_fraction` |
        | `denoiser`, `classifier` | lists of layers; the denoiser may be empty |
        | `head`, `summary` | only without a `notch`, as in version 1: see `Network` |
        | `ebops` | the estimated effective bit operations a trace |

        | Field of a layer | Meaning |
        |---|---|
        | `format` | `signed`, `integer` and `fraction` bits of its input; `null` if floating |
        | `kernel`, `bias` | `[tap][input][output]` and `[output]`, of a cross-correlation |
        | `padded`, `rectified`, `pool` | zeros that keep the length; ReLU; width of max pooling |

        An input saturates and then rounds, ties upward. The gain is 1 / `noise_rms` in 10
        significant bits. Each sample less the mean of the nearest 128 is multiplied by the gain's
        power of two, rounded to 7 integer and 6 fraction bits, multiplied by the mantissa, and
        rounded to 6 and 4, as is the notch filter's output. A network without a `notch` has 5 and 8
        bits, then 4 and 6. Single precision holds every sum exactly.
        """
        content = {name: network.to_dict() for name, network in self.networks.items()}
        modelfile.save(
            path, KIND, VERSION, content, provenance=self.provenance, overwrite=overwrite
        )

    def using(self, network: str) -> "Trigger":
        """The same model, scoring with another of its networks."""
        return Trigger(self.networks, self.provenance, network)

    def score(self, traces: ArrayLike, noise_rms: ArrayLike, *, check: bool = True) -> Floats:
        """Score traces; the higher, the more like an air shower.

        Args:
            traces: shape (n, 128) or (128,), or longer, in any unit and on any pedestal.
            noise_rms: the background's RMS in that unit, lines included; one value, or one a trace.
            check: refuse traces whose background has another RMS, power outside the band, or strong
                lines that the model was not trained for. The last two need 32 traces to show.

        Returns:
            For each trace, the highest of its `stream_scores`.
        """
        return np.asarray(self.stream_scores(traces, noise_rms, check=check).max(axis=-1))[()]

    def stream_scores(
        self, traces: ArrayLike, noise_rms: ArrayLike, *, check: bool = True
    ) -> Floats:
        """A score for every 8 samples, which is bit for bit the one that the firmware gives.

        Args:
            traces, noise_rms, check: as for `score`.

        Returns:
            Along the last axis, the score of a pulse in the step that begins at each of
            `step_starts`. It is minus infinity in a trace's first and last 16 samples.
        """
        records, kernel = self._prepare(traces, noise_rms, check, denoise=False)
        length, network = records.shape[1], self.network
        starts = self.step_starts(length)
        if network.notch is None:
            scores = streams.window_values(kernel, records, starts - PULSE_WINDOW[0], SAMPLES)[
                ..., 0
            ]
        else:
            scores = streams.in_pieces(kernel, records, network.step, network.reach)
            scores[:, (starts < PULSE_WINDOW[0]) | (starts >= length - PULSE_WINDOW[0])] = -np.inf
        return scores if np.ndim(traces) == 2 else scores[0]

    def step_starts(self, length: int) -> NDArray[np.intp]:
        """The first sample of each step that has a score, in a trace of `length` samples."""
        step = self.network.step
        if self.network.notch:
            return np.arange(length // step) * step
        # The last window ends with the trace, so that no tail is left out.
        last = length - SAMPLES
        return np.minimum(np.arange(0, last + step, step), last) + PULSE_WINDOW[0]

    def denoise(self, traces: ArrayLike, noise_rms: ArrayLike, *, check: bool = True) -> Floats:
        """The denoiser's estimate of the pulse.

        Args:
            traces, noise_rms, check: as for `score`.

        Returns:
            Traces of the same shape and unit, without their pedestal.
        """
        if not self.network.denoiser:
            raise InputError(f"the {self.use} network has no denoiser")
        records, kernel = self._prepare(traces, noise_rms, check, denoise=True)
        if self.network.notch:
            denoised = _gated(streams.in_pieces(kernel, records, 1, self.network.reach))
        elif records.shape[1] == SAMPLES:
            denoised = streams.window_values(kernel, records, np.zeros(1, int), SAMPLES)[:, 0]
        else:
            raise InputError(
                f"this model denoises {SAMPLES} samples at a time, got {records.shape}"
            )
        return denoised.reshape(np.shape(traces)) / gain(noise_rms)[..., None]

    def notched(self, traces: NDArray[Any]) -> Floats:
        """Samples 16 to 111 of `traces`, of shape (n, 128), behind the model's notch filter."""
        return self._notches.filtered(traces) if self._notches else traces[:, slice(*PULSE_WINDOW)]

    def refuse_other_lines(self, traces: NDArray[Any]) -> None:
        """Raise if `traces`, of shape (n, 128) or longer, have lines that the model lacks."""
        if self._notches:
            most = max(suitability.MOST_LINE_LEAK, 1.12 * self.provenance.get("line_leak", 0))
            self._notches.refuse_other_lines(traces, most)

    def trained_on(self, sites: Iterable[NDArray[Any]]) -> "Trigger":
        """Record how much of these sites' lines the notches leave, so that they are not refused."""
        if notches := self._notches:
            self.provenance["line_leak"] = round(max(map(notches.leak, sites)), 2)
        return self

    @functools.cached_property
    def _notches(self) -> suitability.Notches | None:
        """A model's networks are trained on the same sites, so the hybrid speaks for all."""
        hybrid = self.networks.get("hybrid", self.network)
        return suitability.Notches(hybrid) if hybrid.notch or hybrid.denoiser else None

    def _prepare(
        self, traces: ArrayLike, noise_rms: ArrayLike, check: bool, *, denoise: bool
    ) -> tuple[NDArray[Any], streams.Kernel]:
        """The checked traces as rows, and the kernel that scores or denoises pieces of them."""
        counts, gains = np.asarray(traces), gain(noise_rms)
        if counts.ndim not in (1, 2) or counts.shape[-1] < SAMPLES:
            raise InputError(f"traces must have shape (n, {SAMPLES}), got {counts.shape}")
        if counts.dtype.kind not in "iuf":
            raise InputError(f"traces must be real numbers, got {counts.dtype}")
        if gains.shape not in ((), counts.shape[:-1]):
            raise InputError(
                f"noise_rms must be one value or one for each trace, got shape {gains.shape}"
            )
        records = np.atleast_2d(counts)
        gains = np.broadcast_to(gains, len(records))
        if counts.dtype.kind == "f" and not (finite := np.isfinite(records).all(axis=1)).all():
            raise InputError(f"trace {finite.argmin()} is not finite")
        if check and len(records):
            suitability.refuse_other_rms(records, noise_rms)
            suitability.refuse_other_band(records, noise_rms)
            self.refuse_other_lines(records)

        def kernel(values: NDArray[Any], rows: NDArray[np.intp]) -> Floats:
            if not np.can_cast(values.dtype, np.float32):  # a high pedestal would take its digits
                values = np.subtract(values, values[:, :1], dtype=np.float64)
            return self._compiled.run(values, gains[rows], denoise)

        return records, kernel
