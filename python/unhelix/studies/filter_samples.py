"""Where the cluster filter's samples come from: our sensor simulation, files, or ODD events."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from unhelix import sensor as sensors
from unhelix.errors import InputError
from unhelix.pixelfilter.clusters import ROWS, TIME_SLICES, Clusters
from unhelix.pixelfilter.machine import Floats
from unhelix.pixelfilter.model import ClusterFilter
from unhelix.pixelfilter.placement import Placement
from unhelix.pixelfilter.spectrum import SIGNAL_PT, TRACKED, Spectrum
from unhelix.pixelfilter.training import TrainingSettings
from unhelix.pixelfilter.widths import gap, widths
from unhelix.sensor import Sensor
from unhelix.settings import Settings, setting
from unhelix.storage.ownership import protect

#: Efficiency is counted above 2 GeV, where only 3% of clusters lie, so both samples are enriched.
TRAINING_SPECTRUM = TRACKED.with_bands(0.3, 0.05, 0.65)
MEASURING_SPECTRUM = TRACKED.with_bands(0.1, 0.4, 0.5)
CHUNK = 20_000
ALL_COLUMNS = 10_001
#: Where a cluster's lot sends it, when one sample has to serve for all three.
TRAINING_LOTS, CALIBRATION_LOTS, TEST_LOTS = (0, 0.5), (0.5, 0.75), (0.75, 1)
#: The share of stiff clusters that may be longer than the profile. Delta rays make a few per cent.
MOST_OVERFLOWING = 0.1
#: Rows by which the files' stiff clusters may differ in width from those that a model knows, and
#: from our simulation of the sensor that one is to be trained for.
MODEL_WIDTH_TOLERANCE, SENSOR_WIDTH_TOLERANCE = 0.4, 0.75
#: The share of the files' charge that must be left once the sensor has read it out.
CHARGE_READ_OUT = (0.8, 1.2)
_STIFF_SPECTRUM = TRACKED.with_bands(0, 0, 1)


def _refuse_overflow(share: float, sensor: Sensor) -> None:
    if share > MOST_OVERFLOWING:
        raise InputError(
            f"stiff clusters must fit the profile's {ROWS} rows, but {share:.0%} are longer with "
            f"pitch_y {sensor.pitch_y:g} mm and thickness {sensor.thickness:g} mm: take a coarser "
            "pitch, a thinner sensor or a narrower module"
        )


def simulate_clusters(
    n: int,
    sensor: Sensor = sensors.SMART_PIXEL,
    placement: Placement | None = None,
    *,
    spectrum: Spectrum = TRACKED,
    slices: bool = False,
    seed: int | tuple[int, ...] = 0,
) -> Clusters:
    """Clusters of `n` pions from the beam, flat in eta and y0; by default in the published set-up.

    Args:
        n: pions. Those that miss the module, or leave no pixel above threshold, give no cluster.
        sensor: refused if its stiff clusters overflow the profile's 13 rows.
        placement: the module's place and field.
        spectrum: of pT.
        slices: also record the profile every 200 ps.
        seed: of all random numbers.

    Returns:
        The clusters, with their true pT.
    """
    if n < 1:
        raise InputError(f"n must be at least 1, got {n}")
    if slices and sensor.time_slices != TIME_SLICES:
        raise InputError(f"slices needs {TIME_SLICES} time_slices, got {sensor.time_slices}")
    placement, rng, parts = placement or Placement(), np.random.default_rng(seed), []
    for start in range(0, n, CHUNK):
        pt = spectrum.sample(min(CHUNK, n - start), rng)
        pt = pt[np.abs(pt) > placement.least_pt]
        eta = rng.uniform(-placement.max_eta, placement.max_eta, len(pt))
        y0 = rng.uniform(-placement.half_width, placement.half_width, len(pt))
        cot_alpha, cot_beta = placement.slopes(pt, eta, y0)
        made = sensors.simulate(
            sensor,
            "pion",
            np.abs(pt) * np.cosh(eta),
            cot_alpha=cot_alpha,
            cot_beta=cot_beta,
            field=placement.field,
            slices=slices,
            seed=int(rng.integers(2**63)),
        )
        if len(rows := made.size_y[np.abs(pt) > SIGNAL_PT]) >= 50:
            _refuse_overflow(float(np.mean(rows > ROWS)), sensor)
        times = made.y_profile(columns=ALL_COLUMNS, slices=True) if slices else None
        part = Clusters(made.y_profile(columns=ALL_COLUMNS), y0, pt, made.size, times)
        parts.append(part[part.size > 0])
    return Clusters.concatenate(parts)


@dataclass(frozen=True)
class Source(Settings):
    """The sensor and its place, and the clusters: `files`, ODD `events`, or else simulated."""

    sensor: Sensor = sensors.SMART_PIXEL
    placement: Placement = Placement()  # noqa: RUF009 (it is frozen)
    files: tuple[str, ...] = ()
    odd_layer: int | None = setting(
        None, "layer of the ODD's pixel barrel, in place of the published set-up", within=(1, 4)
    )
    events: int | None = setting(
        None, "take that layer's clusters from this many ttbar + 200 events", within=(1, 10_000)
    )
    clusters: int = setting(
        200_000, "clusters to train on, and to simulate for each measurement", within=(100, 2e7)
    )
    digitise: bool = setting(True, "apply the sensor's noise and threshold to the files' charges")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.events is not None and (self.files or self.odd_layer is None):
            raise InputError("events needs a layer of the ODD, and no files")

    @property
    def kind(self) -> str:
        return "files" if self.files else "events" if self.events else "simulation"

    def describe(self) -> dict[str, Any]:
        """All that decides the clusters, as JSON. Files are given by name and size."""
        files = []
        if self.files:
            from unhelix.io.clusters import find_pairs

            paths = (Path(path) for pair in find_pairs(self.files) for path in pair)
            files = [[path.name, path.stat().st_size] for path in paths]
        return asdict(self) | {"kind": self.kind, "files": files}

    def simulated_widths(self) -> Floats:
        stiff = simulate_clusters(4000, self.sensor, self.placement, spectrum=_STIFF_SPECTRUM)
        return widths(stiff, self.placement)

    def varied(self, changes: Mapping[str, float]) -> "Source":
        """The same, with another `field` in T, or another pixel `threshold` or `noise` in e."""
        read_out = {name: value for name, value in changes.items() if name != "field"}
        if self.files and ("field" in changes or (read_out and not self.digitise)):
            raise InputError(
                "the files' clusters have their field, and with --no-digitise their threshold and "
                f"noise too: {' and '.join(changes)} can be varied only in the simulation"
            )
        return replace(
            self,
            sensor=Sensor.from_dict(self.sensor.to_dict() | read_out),
            placement=replace(self.placement, field=changes.get("field", self.placement.field)),
        )


def _refuse_other_charges(file: Path, sensor: Sensor) -> None:
    from unhelix.io.clusters import read_clusters

    raw, read = (read_clusters(file, sensor=x).profile.sum(dtype=float) for x in (None, sensor))
    if not CHARGE_READ_OUT[0] * raw <= read <= CHARGE_READ_OUT[1] * raw:
        raise InputError(
            f"the sensor {sensor.name} does not fit the files: with its threshold of "
            f"{sensor.threshold:g} and noise of {sensor.noise:g} electrons it reads {read:.3g} of "
            f"the {raw:.3g} electrons in {file.name}. Train with the files' own --sensor"
        )


def _misfit(what: str, found: Floats, expected: Floats) -> InputError:
    theirs, ours = (", ".join(f"{x:.1f}" if x else "?" for x in w) for w in (found, expected))
    return InputError(
        f"{what} does not fit the files: across the module, their stiff clusters "
        f"are {theirs} rows wide, not {ours}. Train on them with the --sensor, --radius, --offset "
        "and --field that they were made with"
    )


@dataclass(frozen=True)
class Samples:
    """Three samples that share no particle: to train, to set thresholds and tune, and to test."""

    source: Source
    settings: TrainingSettings
    checked: bool = True  #: refuse files that the source's sensor cannot have made

    @cached_property
    def given(self) -> Clusters:
        """All the clusters of the files or the events."""
        source, slices, seed = self.source, self.settings.slices, self.settings.seed
        expected = source.simulated_widths()  # which also refuses a sensor that overflows
        if source.events and source.odd_layer:
            from unhelix.acts import ChainSettings, requireActs

            requireActs()
            from unhelix.acts.chain.filter_clusters import barrelClusters

            chain = ChainSettings(
                field=source.placement.field, seed=seed, tracking="ckf", pid=False
            )
            layers = barrelClusters(chain, source.events, source.sensor, slices=slices)
            clusters = layers[source.odd_layer]
        else:
            from unhelix.io.clusters import find_pairs, read_clusters

            protect(pairs := find_pairs(source.files, slices=slices))
            sensor = source.sensor if source.digitise else None
            if sensor and self.checked:
                _refuse_other_charges(pairs[0][0], sensor)
            clusters = read_clusters(source.files, sensor=sensor, slices=slices, seed=seed)
        clusters = clusters[clusters.size > 0]
        if (reach := np.abs(clusters.y0).max(initial=0)) > 1.1 * source.placement.half_width:
            raise InputError(
                f"the clusters reach |y0| = {reach:.3g} mm, but the module's half_width is "
                f"{source.placement.half_width} mm"
            )
        found = widths(clusters, source.placement)
        misses, most = gap(found, expected), MODEL_WIDTH_TOLERANCE  # an ODD model meets our own
        if source.odd_layer is None:  # other files may count y0 either way, and a model learns it
            misses, most = min(misses, gap(found[::-1], expected)), SENSOR_WIDTH_TOLERANCE
        if source.files and self.checked and misses > most:
            raise _misfit(f"the sensor {source.sensor.name}, as placed,", found, expected)
        return clusters

    @cached_property
    def training(self) -> Clusters:
        if self.source.kind == "simulation":
            at_paper_label = self.settings.label_pt <= TrainingSettings.label_pt
            return self._simulated(TRAINING_SPECTRUM if at_paper_label else MEASURING_SPECTRUM, 0)
        clusters = self._lot(*TRAINING_LOTS)
        # Of a large sample, the rare soft and signal clusters are taken first.
        size = np.abs(clusters.pt)
        common = (size > self.settings.label_pt) & (size <= SIGNAL_PT)
        chance = np.random.default_rng(self.settings.seed).random(len(clusters))
        return clusters[np.argsort(common + chance)[: self.source.clusters]]

    @cached_property
    def calibration(self) -> Clusters:
        simulated = self.source.kind == "simulation"
        return self._simulated(MEASURING_SPECTRUM, 1) if simulated else self._lot(*CALIBRATION_LOTS)

    @cached_property
    def test(self) -> Clusters:
        simulated = self.source.kind == "simulation"
        return self._simulated(MEASURING_SPECTRUM, 2) if simulated else self._lot(*TEST_LOTS)

    def _lot(self, low: float, high: float) -> Clusters:
        lots = self.given.lots()
        return self.given[(lots >= low) & (lots < high)]

    def _simulated(self, spectrum: Spectrum, stream: int) -> Clusters:
        return simulate_clusters(
            self.source.clusters,
            self.source.sensor,
            self.source.placement,
            spectrum=spectrum,
            slices=self.settings.slices,
            seed=(self.settings.seed, stream),
        )


def made_with(model: ClusterFilter) -> tuple[Source, TrainingSettings]:
    """The simulation of `model`'s sensor and place, and the settings that it was trained with."""
    made = model.provenance.get("source", {})
    kept = {name: made[name] for name in ("odd_layer", "clusters") if name in made}
    known = asdict(TrainingSettings())
    settings = known | {k: v for k, v in model.provenance.get("training", {}).items() if k in known}
    settings["slices"] = bool(model.features.slices)
    return (
        Source(Sensor.from_dict(model.sensor), model.placement, **kept),
        TrainingSettings(**settings),
    )


def unseen_by(
    model: ClusterFilter, source: Source, changes: Mapping[str, float] | None = None
) -> tuple[Clusters, Samples]:
    """The clusters of `source` to measure `model` on, and samples like those it was trained on.

    The first are made with the `changes` of `Source.varied`, and the others without.
    """
    samples = Samples(source, made_with(model)[1])
    measured = Samples(source.varied(changes), samples.settings, False) if changes else samples
    trained_on = model.provenance.get("source", {}).get("kind")
    if source.files and ("widths" in model.provenance or trained_on == "simulation"):
        expected = np.array(model.provenance.get("widths") or source.simulated_widths())
        found = widths(samples.given, source.placement)
        if gap(found, expected) > MODEL_WIDTH_TOLERANCE:
            raise _misfit("the model", found, expected)
    if source.kind != "simulation" and trained_on == "simulation":
        return measured.given, replace(samples, source=replace(source, files=(), events=None))
    return measured.test, samples
