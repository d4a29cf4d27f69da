"""Hyperband search of the architecture, the learning rate and the weight of the MSE."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import optuna

from unhelix.errors import InputError
from unhelix.radio.architecture import initial_network, with_bypass
from unhelix.radio.extra import jax
from unhelix.radio.network import Notch
from unhelix.radio.samples import Sample, random_stream
from unhelix.radio.settings import Architecture, Training
from unhelix.radio.training import Fit, refine, start_fit, training_batches
from unhelix.radio.trigger import Trigger

#: The paper's two networks have about 1200 parameters together.
MAX_PARAMETERS = 1320
#: A trial may be stopped after a ninth or a third of its steps.
RUNGS = (1, 3, 9)
_VALIDATION_TRACES = 50_000
_SIZES = {
    "denoiser_filters": (2, 6),
    "denoiser_taps": (5, 25),
    "envelopes": (2, 8),
    "features": (3, 6),
    "feature_taps": (3, 7),
    "context": (4, 8),
    "hidden": (4, 20),
}


def _within_budget(sizes: Architecture, notch: Notch) -> Architecture:
    """Narrow the two costliest layers in turn until the whole model fits."""
    while True:
        layers = (notch.layer, *initial_network(sizes, notch, np.random.default_rng(0)).layers)
        if sum(x.kernel.size + x.bias.size for x in layers) <= MAX_PARAMETERS:
            return sizes
        name = "context" if sizes.context > sizes.features else "features"
        sizes = dataclasses.replace(sizes, **{name: getattr(sizes, name) - 1})


def _suggest(
    trial: optuna.Trial, settings: Training, notch: Notch
) -> tuple[Architecture, Training]:
    sizes = {
        name: trial.suggest_int(name, *limits, step=2 if name.endswith("taps") else 1)
        for name, limits in _SIZES.items()
    }
    return _within_budget(Architecture(**sizes), notch), dataclasses.replace(
        settings,
        learning_rate=trial.suggest_float("learning_rate", 5e-4, 2e-2, log=True),
        mse_weight=trial.suggest_float("mse_weight", 3, 300, log=True),
    )


def tune(
    samples: Sequence[Sample],
    validation: Sequence[Sample],
    settings: Training,
    trials: int,
    *,
    report: Callable[[str], object] = lambda line: None,
) -> Trigger:
    """Return the quantised hybrid with the lowest validation cross-entropy.

    The first trial is the default. The model's provenance lists them all, under `search`.
    """
    if not 1 <= trials <= 10_000:
        raise InputError(f"trials must be between 1 and 10,000, got {trials}")
    if len(samples) != len(validation):
        raise InputError(
            f"{len(samples)} sites need as many validation sets, got {len(validation)}"
        )
    batches = training_batches(samples, "train", settings)
    size = min(_VALIDATION_TRACES, sum(len(x.signal) + len(x.background) for x in validation))
    held_out = training_batches(validation, "validation", settings, batches.notch).draw(
        size, random_stream(settings.seed, "validation")
    )
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        study_name="radio",  # Hyperband deals trials to its brackets by this name
        sampler=optuna.samplers.TPESampler(seed=settings.seed % 2**32),
        pruner=optuna.pruners.HyperbandPruner(RUNGS[0], RUNGS[-1], reduction_factor=3),
    )
    study.enqueue_trial({x: getattr(Architecture(), x) for x in _SIZES} | _loss_settings(settings))
    history = []
    best: tuple[float, Fit, Architecture] | None = None
    for number in range(trials):
        trial = study.ask()
        sizes, tried = _suggest(trial, settings, batches.notch)
        fit = start_fit(batches, sizes, tried)
        for rung in RUNGS:
            loss = fit.advance(max(tried.steps * rung // RUNGS[-1], 1)).cross_entropy(held_out)
            trial.report(loss, rung)
            if rung < RUNGS[-1] and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, loss)
            if best is None or loss < best[0]:
                best = loss, fit, sizes
        history.append(vars(sizes) | _loss_settings(tried) | {"steps": fit.done, "loss": loss})
        report(f"trial {number + 1}: validation loss {loss:.4f} after {fit.done} steps")
        jax.clear_caches()
    assert best is not None  # the first trial has no rival to be pruned for
    _, fit, sizes = best
    search = {"best": vars(sizes) | _loss_settings(fit.settings), "trials": history}
    provenance = {"architecture": vars(sizes), "training": vars(fit.settings), "search": search}
    trigger = Trigger(
        {"hybrid": with_bypass(refine(fit, quantise=True).advance().network())}, provenance
    )
    return trigger.trained_on(x.signal - x.pulses for x in samples)


def _loss_settings(settings: Training) -> dict[str, float]:
    return {"learning_rate": settings.learning_rate, "mse_weight": settings.mse_weight}
