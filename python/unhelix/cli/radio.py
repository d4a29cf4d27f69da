"""`unhelix radio`: the air-shower trigger. Only train, tune and export load Keras and JAX."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from unhelix.cli.options import add_output, add_settings, read_settings
from unhelix.errors import InputError
from unhelix.radio.datasets import default_sites, training_samples
from unhelix.radio.generator import LINES, PRESETS, Site
from unhelix.radio.samples import SPLITS, Sample, simulate
from unhelix.radio.settings import Architecture, Firmware, Training
from unhelix.radio.trigger import Trigger
from unhelix.storage.output import refuse_existing, staged_file, staged_folder, write_summary
from unhelix.storage.ownership import protect


def _add_site(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--preset",
        type=str.lower,
        choices=PRESETS,
        help=f"generated background, with 25%% or 95%% of its power in lines (default: {default})",
    )
    parser.add_argument(
        "--lines",
        type=float,
        nargs="*",
        metavar="MHZ",
        help=f"its line frequencies (default: {' '.join(map(str, LINES))})",
    )
    parser.add_argument(
        "--transients",
        action=argparse.BooleanOptionalAction,
        help="put a pulse-like transient into 1%% of its traces (default: yes)",
    )


def _add_data(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--data", nargs="+", help="folders from `simulate`, in place of a preset")
    _add_site(parser, default)


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="file from `train` or `tune` (default: the shipped model)")


def _add_measured(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rate", type=float, help="sampling rate in MHz, if the files lack it")
    parser.add_argument("--branch", help="ROOT branch or .npz array that holds the traces")


def _add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="random seed (default: 0)")


def _add_count(parser: argparse.ArgumentParser, name: str, default: int, help: str) -> None:
    parser.add_argument(name, type=int, default=default, help=f"{help} (default: {default})")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    sub = {
        name: actions.add_parser(name, help=action.__doc__, description=action.__doc__)
        for name, action in _ACTIONS.items()
    }

    sets = sub["simulate"]
    _add_site(sets, "urban")
    sets.add_argument("--background", nargs="+", help="measured noise: .npy, .npz or .root")
    _add_measured(sets)
    sets.add_argument(
        "--pulses", nargs="+", help="simulated pulses: CoREAS folders or archives, NumPy or ROOT"
    )
    sets.add_argument("--pulse-rate", type=float, help="their sampling rate, as --rate")
    sets.add_argument("--pulse-branch", help="their branch or array, as --branch")
    _add_count(sets, "--train", 200_000, "traces of each class to train on, or 0")
    _add_count(sets, "--validation", 30_000, "the same, to validate on")
    _add_count(sets, "--test", 200_000, "the same, to test on")
    sets.add_argument(
        "--recording", type=float, metavar="MS", help="instead, write this much generated noise"
    )
    _add_seed(sets)
    add_output(sets, "folder for the sets, or for recording.npz")

    for name in ("train", "tune"):
        _add_data(sub[name], "both, and noise without lines")
    add_settings(sub["train"], Architecture())
    add_settings(sub["train"], Training())
    sub["train"].add_argument(
        "--comparisons",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="also train the classifier alone and the unquantised hybrid (default: yes)",
    )
    add_settings(sub["tune"], Training(steps=3000), skip=("learning_rate", "mse_weight"))
    _add_count(sub["tune"], "--trials", 20, "configurations to try")
    for name in ("train", "tune"):
        add_output(sub[name], "model file", "radio-trigger.json")

    evaluate = sub["evaluate"]
    _add_model(evaluate)
    _add_data(evaluate, "urban")
    _add_count(evaluate, "--backgrounds", 1_000_000, "background traces to generate")
    _add_count(evaluate, "--signals", 200_000, "signal traces to generate")
    _add_seed(evaluate)
    add_output(evaluate, "folder for the figures and plots", "radio-evaluation")

    export = sub["export"]
    _add_model(export)
    export.add_argument("--network", choices=("hybrid", "classifier"), default="hybrid")
    export.add_argument(
        "--noise-rms",
        type=float,
        default=30.0,
        help="the station's background RMS in ADC counts, which is built in (default: 30)",
    )
    export.add_argument(
        "--format",
        type=str.lower,
        choices=("hls4ml", "verilog"),
        default="hls4ml",
        help="hls4ml scores lone traces; verilog takes an unbroken stream (default: hls4ml)",
    )
    export.add_argument(
        "--traces", type=int, help="traces in the test bench (default: 10000; for Verilog, 1000)"
    )
    export.add_argument(
        "--synthesis",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="count the Verilog's resources with Yosys, if it is installed (default: yes)",
    )
    add_settings(export, Firmware())
    add_output(export, "folder for the firmware", "radio-firmware")

    scan = sub["scan"]
    scan.add_argument("recording", nargs="+", help=".npy, .npz or .root files")
    _add_model(scan)
    _add_measured(scan)
    scan.add_argument(
        "--polarisations",
        type=int,
        help="combine this many consecutive records as one antenna's, or 1 for none "
        "(default: the 2 or 3 channels that the file nests in one entry)",
    )
    scan.add_argument(
        "--noise-rms", type=float, help="background RMS in the file's unit (default: measured)"
    )
    scan.add_argument("--false-rate", type=float, required=True, help="false triggers a second")
    scan.add_argument(
        "--background", nargs="+", help="recordings without showers, to set the threshold on"
    )
    _add_site(scan, "none: the recording sets the threshold")
    _add_seed(scan)
    add_output(scan, "CSV file of the triggers", "radio-triggers.csv")


def _site(args: argparse.Namespace, *instead: str) -> Site | None:
    """The generated background that the options name, if they do; `instead` are its rivals."""
    given = {x: value for x in vars(Site()) if (value := getattr(args, x)) is not None}
    for rival in instead:
        if given and getattr(args, rival):
            raise InputError(f"--{next(iter(given))} cannot be combined with --{rival}")
    return Site(**given) if given else None


def _training_samples(args: argparse.Namespace, split: str, steps: int) -> Iterator[Sample]:
    site = _site(args, "data") or Site()
    if args.data:
        yield from (Sample.load(Path(folder, f"{split}.npz")) for folder in args.data)
        return
    sites = [site] if args.preset else default_sites(site)
    yield from training_samples(sites, split, steps * args.batch, args.seed)


def _origin(args: argparse.Namespace) -> dict[str, object]:
    site = vars(_site(args) or Site()) | {"preset": args.preset or "both"}
    return {"data": [Path(folder).name for folder in args.data] if args.data else site}


def _simulate(args: argparse.Namespace) -> None:
    """write disjoint training, validation and test sets, generated or from your files"""
    from unhelix.radio import datasets

    site = _site(args, "background") or Site()
    if args.recording is not None:
        if args.background or args.pulses:
            raise InputError("--recording is generated: it takes no --background or --pulses")
        path = Path(args.out, "recording.npz")
        datasets.write_recording(path, site, args.recording, args.seed, overwrite=args.overwrite)
        print(f"wrote {path}")
        return
    from unhelix.radio.files import read_pulses, read_recordings

    counts = {"train": args.train, "validation": args.validation, "test": args.test}
    names = [f"{split}.npz" for split in counts]
    refuse_existing(*(Path(args.out, name) for name in names), overwrite=args.overwrite)
    noise = read_recordings(args.background, args.rate, args.branch) if args.background else site
    pulses = read_pulses(args.pulses, args.pulse_rate, args.pulse_branch) if args.pulses else None
    # A set left from an earlier run could overlap the new ones.
    with staged_folder(args.out, overwrite=args.overwrite, stale=names) as scratch:
        for sample in datasets.disjoint_samples(noise, pulses, counts, args.seed):
            sample.save(scratch / f"{sample.split}.npz")
            print(
                f"{sample.split}.npz: {len(sample.background):,} background traces, and "
                f"{len(sample.signal):,} signal traces from {len(set(sample.shower)):,} showers"
            )


def _train(args: argparse.Namespace) -> None:
    """train the denoiser and the classifier together, quantisation-aware"""
    sizes, settings = read_settings(args, Architecture), read_settings(args, Training)
    refuse_existing(args.out, overwrite=args.overwrite)
    from unhelix.radio.training import train

    samples = list(_training_samples(args, "train", settings.steps))
    trigger = train(samples, sizes, settings, comparisons=args.comparisons)
    trigger.provenance |= _origin(args)
    trigger.save(args.out, overwrite=args.overwrite)
    print(f"wrote {args.out}\n{trigger}")


def _tune(args: argparse.Namespace) -> None:
    """search architecture and loss weights with Hyperband"""
    settings = read_settings(args, Training)
    refuse_existing(args.out, overwrite=args.overwrite)
    from unhelix.radio.tuning import tune

    samples = list(_training_samples(args, "train", settings.steps))
    held_out = list(_training_samples(args, "validation", min(settings.steps, 3000)))
    trigger = tune(samples, held_out, settings, args.trials, report=print)
    trigger.provenance |= _origin(args)
    trigger.save(args.out, overwrite=args.overwrite)
    best = trigger.provenance["search"]["best"]
    options = " ".join(f"--{name.replace('_', '-')} {value:.3g}" for name, value in best.items())
    print(f"wrote {args.out}\n{trigger}\nto train it at full length, give `train`: {options}")


def _evaluate(args: argparse.Namespace) -> None:
    """compare the triggers: ROC curves, efficiency against SNR and height, and denoised examples"""
    from unhelix.radio import plots
    from unhelix.radio.evaluation import evaluate

    site, trigger = _site(args, "data") or Site(), Trigger.load(args.model)
    if args.data and len(args.data) > 1:
        raise InputError(f"--data must be one folder to evaluate on, got {len(args.data)}")
    figures, pictures = Path(args.out, "figures.json"), [Path(args.out, x) for x in plots.FILES]
    refuse_existing(figures, *pictures, overwrite=args.overwrite)
    if args.data:
        sample = Sample.load(Path(args.data[0], "test.npz"))
    else:
        sample = simulate(site, args.backgrounds, args.signals, seed=args.seed)
    result = evaluate(trigger, sample)
    with staged_folder(args.out, overwrite=args.overwrite) as scratch:
        write_summary(scratch / figures.name, result.figures, indent=1)
        plots.save_all(result, trigger, sample, scratch)
    print(f"{result}\nwrote {args.out}")


def _export(args: argparse.Namespace) -> None:
    """write firmware, as an hls4ml project or as Verilog, and check it against the model"""
    trigger = Trigger.load(args.model).using(args.network)
    firmware = read_settings(args, Firmware)
    export = _export_verilog if args.format == "verilog" else _export_hls4ml
    report = export(args, trigger, firmware)
    print(
        f"wrote {args.out}, for a background RMS of {args.noise_rms:g} counts\n{trigger}\n{report}"
    )


def _export_hls4ml(args: argparse.Namespace, trigger: Trigger, firmware: Firmware) -> str:
    from unhelix.radio.export import export, throughput

    traces = 10_000 if args.traces is None else args.traces
    export(
        trigger,
        args.out,
        args.noise_rms,
        traces=traces,
        firmware=firmware,
        overwrite=args.overwrite,
    )
    return (
        f"C simulation, Keras and Trigger.score agree bit for bit on {traces:,} traces\n"
        f"{throughput(firmware)}"
    )


def _export_verilog(args: argparse.Namespace, trigger: Trigger, firmware: Firmware) -> str:
    from unhelix.radio.verilog.project import export

    options = {"synthesis": args.synthesis, "overwrite": args.overwrite}
    traces = 1000 if args.traces is None else args.traces
    report = str(export(trigger, args.out, args.noise_rms, traces=traces, **options))
    if firmware != Firmware():
        report += "\n--part, --clock and --reuse-factor apply only to hls4ml, and were not used"
    return report


def _scan(args: argparse.Namespace) -> None:
    """find pulses in a long recording, at a chosen false-trigger rate"""
    from unhelix.radio.files import read_recordings
    from unhelix.radio.scanning import scan

    site, trigger = _site(args, "background"), Trigger.load(args.model)
    refuse_existing(args.out, overwrite=args.overwrite)
    options = {x: getattr(args, x) for x in ("rate", "branch", "polarisations", "noise_rms")}
    recordings = read_recordings(args.recording, **options)
    noise = read_recordings(args.background, **options) if args.background else site
    found = scan(trigger, recordings, args.false_rate, noise, seed=args.seed)
    with staged_file(args.out, overwrite=args.overwrite) as scratch:
        scratch.write_text(found.to_csv(), "utf-8", "backslashreplace")
    print(f"{found}\nwrote {args.out}")


_ACTIONS = {
    "simulate": _simulate,
    "train": _train,
    "tune": _tune,
    "evaluate": _evaluate,
    "export": _export,
    "scan": _scan,
}


def main(args: argparse.Namespace) -> None:
    protect(
        [Path(x, f"{split}.npz") for x in getattr(args, "data", None) or () for split in SPLITS]
    )
    _ACTIONS[args.action](args)
