"""Training and tuning of the cluster filter, from a source of clusters to a model."""

from dataclasses import asdict, replace
from pathlib import Path

import unhelix
from unhelix.errors import InputError
from unhelix.pixelfilter.device import AnalogueDevice
from unhelix.pixelfilter.metrics import PAPER_EFFICIENCY, performance
from unhelix.pixelfilter.model import EFFICIENCIES, ClusterFilter
from unhelix.pixelfilter.training import SampleSet, TrainingSet, TrainingSettings
from unhelix.pixelfilter.widths import widths
from unhelix.pixelfilter.working_points import scores_on, working_points
from unhelix.storage import ownership
from unhelix.storage.modelfile import stamp
from unhelix.storage.output import PathLike, refuse_existing, staged_folder, write_summary

STUDY = "study.sqlite"
TUNING_OUTPUTS = ("model.json", "trials.json")


def train(
    samples: SampleSet,
    settings: TrainingSettings | None = None,
    device: AnalogueDevice | None = None,
) -> ClusterFilter:
    """Train on one sample and set the working points on another, both for `device` if given.

    `settings` may vary the kernel.
    """
    settings, source = settings or samples.settings, samples.source
    data = TrainingSet.of(samples.training, settings)
    machine = data.machine(settings, device)
    points = working_points(samples, data, machine, settings, device)
    provenance = {
        "unhelix": unhelix.__version__,
        "source": source.describe(),
        "training": asdict(settings),
        "widths": widths(samples.training, source.placement).tolist(),
        "effective_clusters": points.effective_clusters,
    }
    sensor, cuts = source.sensor.to_dict(), points.cuts
    return ClusterFilter(
        machine, data.features, EFFICIENCIES, cuts, sensor, source.placement, provenance, device
    )


@ownership.command()
def tune(
    samples: SampleSet,
    folder: PathLike,
    *,
    trials: int = 30,
    kernel: str = "mixed",
    efficiency: float = PAPER_EFFICIENCY,
    device: AnalogueDevice | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> ClusterFilter:
    """Search for the kernel of highest rejection at `efficiency`, and write its model to `folder`.

    Each finished trial is kept in the folder's study; `resume` goes on from there up to `trials`.
    """
    from tqdm import tqdm

    from unhelix.pixelfilter import tuning

    study = Path(folder, STUDY)
    if resume and overwrite:
        raise InputError("pass either --resume or --overwrite, not both")
    if trials < 1:
        raise InputError(f"trials must be at least 1, got {trials}")
    resume = resume and study.exists()
    if study.exists() and not (resume or overwrite):
        raise FileExistsError(f"{study} already exists: pass --resume, or --overwrite to restart")
    refuse_existing(*(Path(folder, name) for name in TUNING_OUTPUTS), overwrite=overwrite or resume)
    refuse_existing(study, overwrite=True)

    start, held_out = samples.settings, samples.calibration
    data = TrainingSet.of(samples.training, start)
    X = data.features.of(held_out)
    performance(X[:, 0], held_out.pt, efficiency)  # refuses a bad sample before a study is touched
    identity = samples.source.describe() | asdict(start) | {"efficiency": efficiency}
    if start.features == TrainingSettings.features:  # as in the studies that lack this setting
        del identity["features"]
    if device:
        identity["device"] = asdict(device)
    study.parent.mkdir(parents=True, exist_ok=True)
    if overwrite:
        study.unlink(missing_ok=True)

    with tqdm(unit=" trials", disable=None if progress else True) as bar:

        def objective(settings: TrainingSettings) -> float:
            scores = scores_on(device, data.machine(settings, device), X, start.seed + 1)
            bar.update()
            return performance(scores, held_out.pt, efficiency).rejection

        best, history = tuning.tune(
            objective, start, study, trials=trials, kernel=kernel, identity=identity
        )
    model = train(samples, best, device)
    model = replace(model, provenance=model.provenance | {"trials": len(history)})
    with staged_folder(folder, overwrite=overwrite or resume) as scratch:
        model.save(scratch / "model.json")
        trials_file = stamp("filter trials", 1) | {"trials": history}
        write_summary(scratch / "trials.json", trials_file, indent=1)
    return model
