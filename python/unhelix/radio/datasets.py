"""Training, validation and test sets that share no noise sample and no shower."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from unhelix.errors import InputError
from unhelix.radio import band, generator
from unhelix.radio.generator import Site
from unhelix.radio.measured import MeasuredNoise, Pulses, Recording
from unhelix.radio.samples import MAX_TRACES, NOISE_RMS, Sample, Showers, random_stream, simulate
from unhelix.storage.modelfile import stamp
from unhelix.storage.output import PathLike, refuse_existing, staged_file

#: How measured noise and simulated showers are shared among the sets that are asked for.
SHARES = {"train": 0.5, "validation": 0.15, "test": 0.35}
#: Of measured noise that only tests, this share whitens the matched filter instead.
_WHITENING_SHARE = 0.35
MAX_RECORDING_MS = 1000.0


def _share_showers(pulses: Pulses, edges: Sequence[float], seed: int) -> list[Showers]:
    showers, sets = (
        random_stream(seed, "showers").permutation(np.unique(pulses.shower)),
        len(edges) - 1,
    )
    if len(showers) < sets:
        raise InputError(
            f"{sets} disjoint sets need at least {sets} showers, got {len(showers)}: "
            "add showers, or only test, with --train 0 --validation 0"
        )
    # Each set has one shower for certain, and its share of the rest.
    cuts = [i + round(edges[i] * (len(showers) - sets)) for i in range(1, sets)]
    return [pulses.of(part) for part in np.split(showers, cuts)]


def disjoint_samples(
    noise: Site | Sequence[Recording],
    pulses: Pulses | None,
    counts: Mapping[str, int],
    seed: int = 0,
) -> Iterator[Sample]:
    """A sample for each split in `counts`, with that many traces of each class.

    Measured noise is used again and again, except as a test's background: that has only as many
    traces as there are without overlap. Its matched filter is whitened on the other sets' noise, or
    on a share that is set aside for that. Without `pulses`, they are generated.
    """
    splits = [split for split in SHARES if counts.get(split)]
    if not splits or not all(x in SHARES and 0 <= n <= MAX_TRACES for x, n in counts.items()):
        raise InputError(
            f"train, validation and test must be between 0 and {MAX_TRACES:,} and not all 0, "
            f"got {dict(counts)}"
        )
    ends = np.cumsum([0, *(SHARES[split] for split in splits)])
    edges = list(ends / ends[-1])
    generated = [generator.shower_pulses] * len(splits)
    showers = generated if pulses is None else _share_showers(pulses, edges, seed)
    for i, split in enumerate(splits):
        count = counts[split]
        if isinstance(noise, Site):
            yield simulate(noise, count, count, showers=showers[i], split=split, seed=seed)
            continue
        low, high, reference = edges[i], edges[i + 1], None
        if split == "test":
            low = low or _WHITENING_SHARE
            reference = MeasuredNoise([recording.part(0, low) for recording in noise])
        source = MeasuredNoise([recording.part(low, high) for recording in noise])
        background = source.disjoint()[:count] if split == "test" else count
        yield simulate(
            source,
            background,
            count,
            showers=showers[i],
            split=split,
            seed=seed,
            whiten_on=reference,
        )


def default_sites(site: Site) -> list[Site]:
    """What one model for all sites with these lines is trained on: each preset, and no lines."""
    if not site.lines:
        return [site]
    sites = [dataclasses.replace(site, preset=preset) for preset in generator.PRESETS]
    return [*sites, dataclasses.replace(sites[0], lines=())]


def training_samples(sites: Sequence[Site], split: str, examples: int, seed: int) -> list[Sample]:
    """Generated samples for a training that draws so many `examples` in all."""
    # A trace is then seen a few times at most, which so few weights cannot learn by heart.
    count = min(max(examples // (3 * len(sites)), 500), 500_000)
    return [simulate(x, count, max(count // 5, 500), split=split, seed=seed) for x in sites]


def write_recording(
    path: PathLike, site: Site, duration: float, seed: int = 0, *, overwrite: bool = False
) -> None:
    """Write `duration` ms of a site's background as an .npz file of `traces` and their `rate`."""
    if not 0.001 <= duration <= MAX_RECORDING_MS:
        raise InputError(
            f"recording must be between 0.001 and {MAX_RECORDING_MS:g} ms, got {duration:g} ms"
        )
    refuse_existing(path, overwrite=overwrite)
    stream = site.recording(round(duration * 1e3 * band.RATE), random_stream(seed, "recording"))
    with staged_file(path, overwrite=overwrite) as scratch:
        counts = band.digitise(NOISE_RMS * stream)
        np.savez(scratch, **stamp("radio recording", 1), traces=counts, rate=band.RATE)
