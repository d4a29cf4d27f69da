"""`unhelix filter train | tune | evaluate | export`."""

import argparse
import math
from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from unhelix import sensor
from unhelix.cli.options import add_output, add_settings, read_settings
from unhelix.errors import InputError
from unhelix.pixelfilter import AnalogueDevice, ClusterFilter, evaluation, trainer
from unhelix.pixelfilter.evaluation import EvaluationSettings
from unhelix.pixelfilter.metrics import PAPER_EFFICIENCY, at_threshold
from unhelix.pixelfilter.model import shipped_models
from unhelix.pixelfilter.placement import Placement
from unhelix.pixelfilter.training import TrainingSettings
from unhelix.pixelfilter.working_points import scores_on
from unhelix.storage.output import format_table, refuse_existing
from unhelix.studies.filter_samples import Samples, Source, made_with, simulate_clusters, unseen_by

_PLACEMENT = [field.name for field in fields(Placement)]
_DEVICE = [field.name for field in fields(AnalogueDevice)]
_VARIED = {
    "threshold": "pixel threshold in electrons",
    "noise": "pixel noise in electrons",
    "field": "field in T",
}
_MAX_VECTORS = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    summaries = {
        "train": "train a model and write it as JSON",
        "tune": "search for the kernel's parameters, and write the best model",
        "evaluate": "measure a model beside other classifiers, and draw the plots",
        "export": "write quantised weights, the recipe and test vectors, for a chip designer",
    }
    train, tune, evaluate, export = (
        actions.add_parser(name, help=text, description=text) for name, text in summaries.items()
    )
    for each in (train, tune, evaluate):
        each.add_argument(
            "files", nargs="*", help="smart-pixel Parquet files or folders (default: simulate)"
        )
        add_settings(each, AnalogueDevice())
        each.set_defaults(**dict.fromkeys(_DEVICE))  # to tell which were given
    for each in (train, tune):
        each.add_argument(
            "--sensor", help="a name or a JSON file (default: the smart pixel of the set-up)"
        )
        add_settings(each, Source())
        add_settings(each, Placement())
        each.set_defaults(**dict.fromkeys(_PLACEMENT))  # an ODD layer has defaults of its own
        add_settings(each, TrainingSettings())
        each.add_argument(
            "--device",
            action="store_true",
            help="train for the analogue device; any of its settings implies this",
        )
    add_output(train, "the model file", "filter.json")

    tune.add_argument("--trials", type=int, default=30, help="in all (default: 30)")
    tune.add_argument("--kernel", choices=("mixed", "gaussian", "sigmoid"), default="mixed")
    tune.add_argument("--resume", action="store_true", help="go on with the study in --out")
    add_settings(tune, EvaluationSettings(), skip=["compare"])
    add_output(tune, "folder for the study and the best model", "filter-tuning")

    for each, default in ((evaluate, "smart-pixel"), (export, "smart-pixel-device")):
        each.add_argument(
            "--model",
            default=default,
            help=f"a file, or one of {', '.join(shipped_models())} (default: {default})",
        )
    for name, text in _VARIED.items():
        evaluate.add_argument(f"--{name}", type=float, help=f"{text} (default: the model's)")
    add_settings(evaluate, Source(), skip=["odd_layer"])
    evaluate.set_defaults(clusters=None)  # as many as the model was trained on
    add_settings(evaluate, EvaluationSettings())
    add_output(evaluate, "folder for summary.json and report.html", "filter-evaluation")

    add_settings(export, EvaluationSettings(), skip=["compare"])
    export.add_argument(
        "--vectors", type=int, default=2000, help="clusters to simulate as tests (default: 2000)"
    )
    add_output(export, "folder for the design", "filter-export")


def _given(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _device(args: argparse.Namespace) -> AnalogueDevice | None:
    given = _given(args, _DEVICE)
    return AnalogueDevice(**given) if given or args.device else None


def _samples(args: argparse.Namespace) -> Samples:
    usual, placement = sensor.SMART_PIXEL, Placement()
    if args.odd_layer is not None:
        usual, placement = sensor.ODD_SMART_PIXEL, Placement.odd(args.odd_layer)
    source = read_settings(
        args,
        Source,
        sensor=sensor.get(args.sensor or usual),
        placement=replace(placement, **_given(args, _PLACEMENT)),
        files=tuple(args.files),
    )
    return Samples(source, read_settings(args, TrainingSettings))


def _with_error(figures: dict[str, float], name: str) -> str:
    return f"{figures[name]:.1%} +- {figures[f'{name}_error']:.1%}"


def _announce(model: ClusterFilter, samples: Samples, efficiency: float) -> None:
    """Say what the cut that the model stores for `efficiency` does on the test sample."""
    test = samples.test
    scores = scores_on(model.device, model.machine, model.features.of(test), samples.settings.seed)
    found = at_threshold(scores, test.pt, model.threshold(efficiency))
    error = math.sqrt(efficiency * (1 - efficiency) / model.provenance["effective_clusters"])
    print(
        f"With the stored cut, {len(model.machine.support)} support vectors reject "
        f"{_with_error(found, 'rejection')} at {_with_error(found, 'efficiency')} signal "
        f"efficiency, on {len(test)} other clusters{' on the device' if model.device else ''}.\n"
        f"That cut was set to keep {efficiency:.1%}, with a statistical error of {error:.1%}."
    )


def _train(args: argparse.Namespace) -> None:
    refuse_existing(args.out, overwrite=args.overwrite)
    if Path(args.out).is_dir():
        raise IsADirectoryError(f"--out must name the model file, got the folder {args.out}")
    samples = _samples(args)
    model = trainer.train(samples, device=_device(args))
    _announce(model, samples, PAPER_EFFICIENCY)
    model.save(args.out, overwrite=args.overwrite)
    print(f"wrote {args.out}")


def _tune(args: argparse.Namespace) -> None:
    samples, efficiency = _samples(args), read_settings(args, EvaluationSettings).efficiency
    options = {name: getattr(args, name) for name in ("trials", "kernel", "resume", "overwrite")}
    options["device"] = _device(args)
    model = trainer.tune(samples, args.out, efficiency=efficiency, progress=True, **options)
    best = model.provenance["training"]
    print("best:", *(f"--{name} {best[name]:.3g}" for name in ("r", "k", "delta", "gamma", "C")))
    _announce(model, samples, efficiency)
    print(f"wrote {Path(args.out, 'model.json')}")


def _evaluate(args: argparse.Namespace) -> None:
    outputs = [Path(args.out, name) for name in evaluation.OUTPUTS]
    refuse_existing(*outputs, overwrite=args.overwrite)
    model = ClusterFilter.load(args.model)
    source = made_with(model)[0]
    source = replace(
        source,
        files=tuple(args.files),
        events=args.events,
        digitise=args.digitise,
        clusters=source.clusters if args.clusters is None else args.clusters,
    )
    settings, varied = read_settings(args, EvaluationSettings), _given(args, _VARIED)
    device = replace(model.device or AnalogueDevice(), **_given(args, _DEVICE))
    summary = evaluation.evaluate(
        model,
        *unseen_by(model, source, varied),
        source.kind,
        args.out,
        settings,
        device,
        varied=varied,
        overwrite=args.overwrite,
    )
    print(f"rejection with the cut set afresh, for {summary['efficiency']:.1%} signal efficiency:")
    rows = {"mixed kernel": summary, "on the device": summary["device"]}
    rows |= summary.get("classifiers", {})
    table = {name: _with_error(figures, "rejection") for name, figures in rows.items()}
    print(format_table(table))
    own = (summary["device"] if model.device else summary)["at_model_threshold"]
    print(
        f"the model's stored cut keeps {_with_error(own, 'efficiency')} and rejects "
        f"{_with_error(own, 'rejection')}{' on the device' if model.device else ''}"
    )
    if summary["f1"] is not None:
        figures = (f"{x} {summary[x]:.3f}" for x in ("accuracy", "precision", "recall", "f1"))
        print(f"for the class above {summary['label_pt']:g} GeV:", ", ".join(figures))
    print("wrote", " and ".join(map(str, outputs)))


def _export(args: argparse.Namespace) -> None:
    from unhelix.pixelfilter.export import export

    if not 10 <= args.vectors <= _MAX_VECTORS:
        raise InputError(f"vectors must be between 10 and {_MAX_VECTORS:,}, got {args.vectors}")
    refuse_existing(args.out, overwrite=args.overwrite)
    model, settings = ClusterFilter.load(args.model), read_settings(args, EvaluationSettings)
    source, slices = made_with(model)[0], bool(model.features.slices)
    clusters = simulate_clusters(args.vectors, source.sensor, source.placement, slices=slices)
    design = export(model, clusters, args.out, settings.efficiency, overwrite=args.overwrite)
    print(
        f"wrote {args.out}: {design['support_vectors']} support vectors of "
        f"{design['weight_bits']} bits, and {design['test_vectors']:,} test vectors"
    )
    if model.device is None:
        print("this model needs exact arithmetic: for an analogue device, train with --device")


def main(args: argparse.Namespace) -> None:
    {"train": _train, "tune": _tune, "evaluate": _evaluate, "export": _export}[args.action](args)
