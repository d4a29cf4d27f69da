"""Bayesian search for (r, k, delta, gamma, C) with Optuna, kept in a file so that it can resume."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import optuna
from sqlalchemy.engine import URL
from sqlalchemy.exc import DatabaseError

from unhelix.errors import InputError
from unhelix.pixelfilter.training import TrainingSettings

#: Range of each parameter, and whether it is searched in the logarithm.
RANGES = {
    "r": (0.0, 1.0, False),
    "k": (0.003, 1.0, True),
    "delta": (-3.0, 3.0, False),
    "gamma": (0.03, 3.0, True),
    "C": (0.01, 100.0, True),
}
#: What each kind of kernel leaves to be searched, and what it fixes.
KERNELS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "mixed": (tuple(RANGES), {}),
    "gaussian": (("gamma", "C"), {"r": 1.0}),
    "sigmoid": (("k", "delta", "C"), {"r": 0.0}),
}
_NAME = "filter"
RANDOM_TRIALS = 8  # before the Parzen estimator takes over


def _open(path: Path, identity: Mapping[str, Any]) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    # The caller holds our own lock on the study. SQLite's fails on file systems that have none.
    query = {"uri": "true", "nolock": "1"}
    url = URL.create("sqlite", database=path.absolute().as_uri(), query=query).render_as_string()
    try:
        study = optuna.create_study(
            storage=url, study_name=_NAME, direction="maximize", load_if_exists=True
        )
    except DatabaseError as error:
        raise InputError(f"{path} is not a study that can be resumed: {error.orig}") from None
    before = study.user_attrs.get("identity", identity)
    for name in (*identity, *before):
        if before.get(name) != (value := identity.get(name)):
            raise InputError(f"{path} was begun with {name} = {before.get(name)}, not {value}")
    study.set_user_attr("identity", identity)
    for interrupted in study.get_trials(states=[optuna.trial.TrialState.RUNNING]):
        study.tell(interrupted.number, state=optuna.trial.TrialState.FAIL)
    return study


def tune(
    objective: Callable[[TrainingSettings], float],
    start: TrainingSettings,
    path: Path,
    *,
    trials: int,
    kernel: str = "mixed",
    identity: Mapping[str, Any],
) -> tuple[TrainingSettings, list[dict[str, float]]]:
    """Maximise `objective` until the study in `path` has `trials` results; `start` is tried first.

    Returns the best settings and every trial. `identity` is all else that decides a result: a
    study that was begun with another is refused.
    """
    if trials < 1:
        raise InputError(f"trials must be at least 1, got {trials}")
    free, fixed = KERNELS[kernel]
    study = _open(path, {**identity, "kernel": kernel})

    def finished() -> list[optuna.trial.FrozenTrial]:
        return study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])

    while (done := len(finished())) < trials:
        # Seeded by the count of results, so that a resumed study goes on as an unbroken one would.
        seed = (start.seed + done) % 2**32
        study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
        if not done:
            first = {n: min(max(getattr(start, n), RANGES[n][0]), RANGES[n][1]) for n in free}
            study.enqueue_trial(first)
        trial = study.ask()
        chosen: dict[str, Any] = {
            name: trial.suggest_float(name, *RANGES[name][:2], log=RANGES[name][2]) for name in free
        }
        study.tell(trial, objective(replace(start, **fixed, **chosen)))
    history = [trial.params | {"rejection": trial.values[0]} for trial in finished()]
    return replace(start, **fixed, **study.best_params), history
