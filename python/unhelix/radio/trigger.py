"""The trained trigger. Scoring runs in C++ and needs neither Keras nor JAX."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.errors import InputError
from unhelix.radio import suitability
from unhelix.radio.band import SAMPLES, Floats
from unhelix.radio.network import Network
from unhelix.storage import modelfile
from unhelix.storage.output import PathLike

KIND, VERSION = "radio trigger", 1
SHIPPED = Path(__file__).with_name("shipped.json")
#: Bits of the gain, so that its product with a centred sample is exact in single precision.
GAIN_BITS = 10
#: Beyond this range of the RMS, in any unit, single precision could overflow.
RMS_RANGE = (1e-25, 1e25)
_BLOCK = 1024


def gain(noise_rms: ArrayLike) -> Floats:
    """One over `noise_rms`, rounded as the firmware holds it."""
    rms = np.asarray(noise_rms, np.float64)
    low, high = RMS_RANGE
    if (wrong := ~((rms >= low) & (rms <= high))).any():
        raise InputError(f"noise_rms must be between {low:g} and {high:g}, got {rms[wrong][0]}")
    mantissa, exponent = np.frexp(1 / rms)
    return np.ldexp(np.rint(mantissa * 2**GAIN_BITS), exponent - GAIN_BITS).astype(np.float32)


class Trigger:
    """Scores traces of 128 samples at 250 MHz, band-limited to 30-80 MHz.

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
        | `denoiser`, `classifier`, `head` | lists of layers; the denoiser may be empty |
        | `summary` | format of what the head reads: each channel's maximum, then its sum / 32 |
        | `ebops` | the estimated effective bit operations a trace |

        | Field of a layer | Meaning |
        |---|---|
        | `format` | `signed`, `integer` and `fraction` bits of its input; `null` if floating |
        | `kernel`, `bias` | `[tap][input][output]` and `[output]`, of a cross-correlation |
        | `padded`, `rectified`, `pool` | zeros that keep the length; ReLU; width of max pooling |

        An input saturates and then rounds, ties upward. The gain is 1 / `noise_rms` in 10
        significant bits. A trace less its mean is multiplied by the gain's power of two, rounded to
        5 integer and 8 fraction bits, multiplied by the mantissa, and rounded to 4 and 6. Single
        precision holds every sum exactly.
        """
        content = {name: dataclasses.asdict(network) for name, network in self.networks.items()}
        modelfile.save(
            path, KIND, VERSION, content, provenance=self.provenance, overwrite=overwrite
        )

    def using(self, network: str) -> "Trigger":
        """The same model, scoring with another of its networks."""
        return Trigger(self.networks, self.provenance, network)

    def score(self, traces: ArrayLike, noise_rms: ArrayLike, *, check: bool = True) -> Floats:
        """Score traces; the higher, the more like an air shower.

        Args:
            traces: shape (n, 128) or (128,), in any unit and on any pedestal: each loses its mean.
            noise_rms: the background's RMS in that unit, lines included; one value, or one a trace.
            check: refuse traces whose background has another RMS, power outside the band, or strong
                lines that the model was not trained for. The last two need 32 traces to show.

        Returns:
            One score for each trace.
        """
        return self._run(traces, noise_rms, check, denoise=False)

    def denoise(self, traces: ArrayLike, noise_rms: ArrayLike, *, check: bool = True) -> Floats:
        """The denoiser's output, which shows where a pulse is but shrinks it.

        Args:
            traces, noise_rms, check: as for `score`.

        Returns:
            Traces of the same shape and unit, without their pedestal.
        """
        if not self.network.denoiser:
            raise InputError(f"the {self.use} network has no denoiser")
        return self._run(traces, noise_rms, check, denoise=True) / gain(noise_rms)[..., None]

    def refuse_other_lines(self, traces: NDArray[Any]) -> None:
        """Raise if `traces`, of shape (n, 128), have strong lines that the model does not know."""
        if self._notches and len(traces) >= suitability.LEAST_FOR_SPECTRUM:
            most = max(suitability.MOST_LINE_LEAK, 1.5 * self.provenance.get("line_leak", 0))
            self._notches.refuse_other_lines(traces[suitability.spread_over(len(traces))], most)

    def trained_on(self, sites: Iterable[NDArray[Any]]) -> "Trigger":
        """Record how much of these sites' lines the notches leave, so that they are not refused."""
        if notches := self._notches:
            leaks = (notches.leak(x[suitability.spread_over(len(x))]) for x in sites)
            self.provenance["line_leak"] = round(max(leaks), 2)
        return self

    @functools.cached_property
    def _notches(self) -> suitability.Notches | None:
        """A model's networks are trained on the same sites, so the hybrid speaks for all."""
        hybrid = self.networks.get("hybrid", self.network)
        return suitability.Notches(hybrid) if hybrid.denoiser else None

    def _run(
        self, traces: ArrayLike, noise_rms: ArrayLike, check: bool, *, denoise: bool
    ) -> Floats:
        counts, gains = np.asarray(traces), gain(noise_rms)
        if counts.ndim not in (1, 2) or counts.shape[-1] != SAMPLES:
            raise InputError(f"traces must have shape (n, {SAMPLES}), got {counts.shape}")
        if counts.dtype.kind not in "iuf":
            raise InputError(f"traces must be real numbers, got {counts.dtype}")
        if gains.shape not in ((), counts.shape[:-1]):
            raise InputError(
                f"noise_rms must be one value or one for each trace, got shape {gains.shape}"
            )
        rows = counts.reshape(-1, SAMPLES)
        gains = np.broadcast_to(gains, len(rows))
        result = np.empty(rows.shape if denoise else len(rows), np.float32)
        for start in range(0, len(rows), _BLOCK):
            block = slice(start, start + _BLOCK)
            values = rows[block]
            if rows.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
                raise InputError(f"trace {start + finite.all(axis=1).argmin()} is not finite")
            if not np.can_cast(rows.dtype, np.float32):  # a high pedestal would take its digits
                values = np.subtract(values, values[:, :1], dtype=np.float64)
            result[block] = self._compiled.run(values, gains[block], denoise)
        if check:
            some = suitability.spread_over(len(rows))
            scaled = rows[some] * gains[some, None].astype(np.float64)
            suitability.refuse_other_noise(scaled)
            self.refuse_other_lines(scaled)
        return result if counts.ndim == 2 else result[0]
