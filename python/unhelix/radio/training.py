"""Joint training of denoiser and classifier: first in floating point, then quantisation-aware."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from unhelix.errors import InputError
from unhelix.radio import keras_model
from unhelix.radio.architecture import initial_network, with_bypass, without_denoiser
from unhelix.radio.batches import Batch, Batches, Examples, Regime, notch_for
from unhelix.radio.extra import jax, jnp
from unhelix.radio.generator import SNR_RANGE
from unhelix.radio.network import Network, Notch
from unhelix.radio.optimiser import Moments
from unhelix.radio.samples import Sample, random_stream
from unhelix.radio.settings import Architecture, Training
from unhelix.radio.trigger import Trigger

#: The quantisation-aware stage, as shares of the first stage's steps and learning rate.
QUANTISED_STEPS, QUANTISED_RATE = 0.18, 0.2
_GRADIENT_NORM = 10.0
_REALIGN_EVERY, _FIRST_REALIGNMENT = 200, 80
_BIT_RATE = 0.03
#: The least squared error shrinks every pulse. So above this SNR, an error in a pulse's height
#: counts this many more times than one in its shape.
_CLEAR_SNR, _HEIGHT_WEIGHT = 4.0, 25.0


def _best_scores(scores: Any, examples: Examples) -> Any:
    """Each example's highest score among the steps that count."""
    scored = examples.scored.reshape(*scores.shape[:2], -1).any(axis=-1)
    return jnp.max(jnp.where(scored, scores[..., 0], -jnp.inf), axis=1)


def _cross_entropy(scores: Any, calibration: Any, examples: Examples, regimes: Regime) -> Any:
    """One term for a high false rate and one for a low one, each with a threshold of its own.

    Each site sets its own thresholds, so each may scale and shift the score into a logit.
    """
    sites, labels = examples.sites, examples.labels[:, None]
    slope, offset = jnp.exp(3 * calibration[0, sites]), 10 * calibration[1, sites]
    logits = slope * _best_scores(scores, examples)[:, None] + offset
    odds = jnp.asarray(regimes.odds)[sites] * jnp.sum(labels) / jnp.sum(1 - labels)
    weights = jnp.asarray(regimes.weight)[sites] * examples.weights
    weights = weights[:, None] * jnp.where(labels > 0, 1, odds)
    return jnp.mean(weights * jax.nn.softplus((1 - 2 * labels) * logits))


def _squared_error(denoised: Any, examples: Examples, regimes: Regime) -> Any:
    """The mean squared error, made relative for whatever is brighter than the paper's pulses.

    Each example counts as often as its kind occurs, which for a transient is rarely.
    """
    error = jnp.mean((denoised[..., 0] - examples.pulses) ** 2, axis=1)
    energy = jnp.mean(examples.pulses**2, axis=1)
    missing = jnp.mean(denoised[..., 0] * examples.pulses, axis=1) - energy
    clear = (examples.labels > 0) & (jnp.max(examples.pulses**2, axis=1) > _CLEAR_SNR)
    error += _HEIGHT_WEIGHT * clear * missing**2 / (energy + 1e-6)
    peak = jnp.max(examples.inputs[..., 0] ** 2, axis=1)
    weights = jnp.asarray(regimes.denoising)[examples.sites] / max(regimes.denoising)  # type: ignore
    return jnp.mean(weights * examples.weights * error / (1 + peak / SNR_RANGE[1]))


class Fit:
    """One network in training, which `advance` takes through `steps` steps, at once or in parts."""

    def __init__(
        self, start: Network, batches: Batches, settings: Training, calibration: Any = None
    ) -> None:
        self.start, self.batches, self.settings, self.done = start, batches, settings, 0
        self._rng = random_stream(settings.seed, "batches", settings.steps)
        self._regimes = Regime._make(zip(*batches.regimes, strict=True))  # a tuple in each field
        first = batches.draw(2048, self._rng)
        lengths = [examples.inputs.shape[1] for examples in first]
        self._model = keras_model.training_model(start, lengths, settings.beta)
        self._variables = self._model.trainable_variables
        self._values = [variable.value for variable in self._variables]
        self._state = [variable.value for variable in self._model.non_trainable_variables]
        self._values.append(self._standardise(first) if calibration is None else calibration)
        self._is_bits = [x.name not in ("kernel", "bias") for x in self._variables] + [False]
        self._moments = [
            Moments.start(value.size, rotated=not bits)
            for value, bits in zip(self._values, self._is_bits, strict=True)
        ]
        self._step = jax.jit(self._descend)

    @property
    def calibration(self) -> Any:
        """Shape (lone trace or stretch, slope or offset, site, high or low false rate)."""
        return self._values[-1]

    def _standardise(self, batch: Batch) -> Any:
        """A calibration that puts each site's background scores below a logit of zero."""
        traces, calibration = batch.traces, []
        outputs = jax.jit(self._model)([examples.inputs for examples in batch])
        scores = np.asarray(_best_scores(outputs[0][1], traces))
        for site, regime in enumerate(self.batches.regimes):
            quiet = scores[(traces.sites == site) & (traces.labels == 0)]
            low, middle = np.quantile(quiet, [0.1, 0.4])
            slope = 0.6 / max(middle - low, 0.1) / np.array([1, 3])
            calibration.append([np.log(slope) / 3, (-np.log(regime.odds) - slope * middle) / 10])
        return np.array([np.swapaxes(calibration, 0, 1)] * len(batch), np.float32)

    def _losses(self, values: Any, state: Any, batch: Batch) -> tuple[Any, Any, Any]:
        """The cross-entropy, the other terms of the loss, and the model's new state."""
        outputs, state, penalties = self._model.stateless_call(
            values[:-1], state, [x.inputs for x in batch], training=True, return_losses=True
        )
        entropy, others = 0, sum(penalties)
        for (denoised, scores), examples, own in zip(outputs, batch, values[-1], strict=True):
            entropy += _cross_entropy(scores, own, examples, self._regimes)
            if self.start.denoiser:
                error = _squared_error(denoised, examples, self._regimes)
                others += self.settings.mse_weight * error
        return entropy, others, state

    def _loss(self, values: Any, state: Any, batch: Batch) -> tuple[Any, Any]:
        entropy, others, state = self._losses(values, state, batch)
        return entropy + others, state

    def _descend(self, values: Any, state: Any, moments: Any, batch: Batch, step: Any) -> Any:
        gradients, state = jax.grad(self._loss, has_aux=True)(values, state, batch)
        norm = jnp.sqrt(sum(jnp.sum(gradient**2) for gradient in gradients))
        progress = step / (self.settings.steps + 1)
        schedule = jnp.minimum(step / min(400, self.settings.steps / 10), 1 - progress)
        new_values, new_moments = [], []
        for i, variable in enumerate([*self._variables, None]):
            moment, direction = moments[i].update(
                gradients[i] * jnp.minimum(1, _GRADIENT_NORM / norm), step
            )
            rate = self.settings.learning_rate
            if self._is_bits[i]:
                # The widths settle in the first half, and the weights adapt to them in the second.
                rate = _BIT_RATE * (progress < 0.5)
            value = values[i] - schedule * rate * direction
            constraint = getattr(variable, "constraint", None)
            new_values.append(constraint(value) if constraint else value)
            new_moments.append(moment)
        return new_values, state, new_moments

    def advance(self, until: int | None = None, *, label: str | None = None) -> "Fit":
        """Train up to step `until`, or to the end. With a `label`, show progress on a terminal."""
        steps = range(self.done + 1, (until or self.settings.steps) + 1)
        for step in tqdm(steps, desc=label, disable=None if label else True, leave=False):
            batch = self.batches.draw(self.settings.batch, self._rng)
            self._values, self._state, self._moments = self._step(
                self._values, self._state, self._moments, batch, np.float32(step)
            )
            if step % _REALIGN_EVERY == _FIRST_REALIGNMENT:
                self._moments = [moment.realigned() for moment in self._moments]
            self.done = step
        return self

    def network(self) -> Network:
        variables = [*self._variables, *self._model.non_trainable_variables]
        for variable, value in zip(variables, [*self._values[:-1], *self._state], strict=True):
            variable.assign(value)
        return keras_model.trained_network(self._model, self.start)

    def cross_entropy(self, batch: Batch) -> float:
        """The weighted cross-entropy on `batch`, which does not depend on the loss weights."""
        return float(jax.jit(self._losses)(self._values, self._state, batch)[0])


def start_fit(batches: Batches, sizes: Architecture, settings: Training) -> Fit:
    """The floating-point stage."""
    rng = random_stream(settings.seed, "weights")
    start = initial_network(sizes, batches.notch, rng, sites=len(batches.regimes))
    return Fit(start, batches, settings)


def refine(fit: Fit, *, quantise: bool, denoiser: bool = True) -> Fit:
    """The second stage of a finished `fit`, quantisation-aware or, for comparison, not."""
    network, first = fit.network(), fit.settings
    if not denoiser:
        network = without_denoiser(network)
    if quantise:
        batch = fit.batches.draw(4096, random_stream(first.seed, "ranges"))
        network = keras_model.with_formats(network, batch, first.bits)
    settings = dataclasses.replace(
        first,
        steps=max(round(QUANTISED_STEPS * first.steps), 1),
        learning_rate=max(QUANTISED_RATE * first.learning_rate, 1e-6),
    )
    return Fit(network, fit.batches, settings, fit.calibration)


def training_batches(
    samples: Sequence[Sample],
    split: str,
    settings: Training,
    notch: Notch | int = Architecture.notch_taps,
) -> Batches:
    """The batches of `samples`, behind this `notch`, or one of so many taps that suits them."""
    if not samples or any(sample.split != split for sample in samples):
        found = [sample.split for sample in samples]
        raise InputError(f"samples must be one or more of the {split} split, got {found}")
    rng = random_stream(settings.seed, "stray", split)
    samples = [sample.with_records(rng) for sample in samples]
    if not isinstance(notch, Notch):
        notch = notch_for(samples, notch, settings.drift)
    return Batches(samples, notch, rng)


def train(
    samples: Sequence[Sample],
    sizes: Architecture | None = None,
    settings: Training | None = None,
    *,
    comparisons: bool = True,
) -> Trigger:
    """Train one quantised hybrid for all of `samples`, which are the training sets of some sites.

    With `comparisons`, the model also holds the unquantised hybrid and the classifier alone.
    """
    sizes, settings = sizes or Architecture(), settings or Training()
    batches = training_batches(samples, "train", settings, sizes.notch_taps)
    hybrid = start_fit(batches, sizes, settings).advance(label="hybrid")
    networks = {"hybrid": refine(hybrid, quantise=True).advance(label="quantising").network()}
    if comparisons:
        networks["float"] = refine(hybrid, quantise=False).advance(label="float").network()
        alone = refine(hybrid, quantise=True, denoiser=False)
        networks["classifier"] = alone.advance(label="classifier").network()
    networks = {name: with_bypass(network) for name, network in networks.items()}
    provenance = {"architecture": vars(sizes), "training": vars(settings)}
    return Trigger(networks, provenance).trained_on(x.signal - x.pulses for x in samples)
