"""The sequencer stage that drops pixel clusters of soft particles, as smart pixels would."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import acts
import acts.arrow
import acts.examples
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from unhelix.acts.stages.charge import (
    ODD_SMART_SENSORS,
    ClusterCharge,
    addClusterCharge,
    clusterChargeOf,
)
from unhelix.acts.stages.handles import readHandle, writeHandle
from unhelix.detectors.geometry_id import unpack
from unhelix.detectors.odd_layout import PIXELS
from unhelix.errors import InputError
from unhelix.pixelfilter.clusters import ROWS, TIME_SLICES
from unhelix.pixelfilter.model import ClusterFilter
from unhelix.pixelfilter.placement import ODD_LAYERS
from unhelix.sensor import Sensor
from unhelix.storage.output import PathLike

DEFAULT_EFFICIENCY = 0.99
FILTERED_SUBSET = "filtered_measurement_subset"
#: How far a module's field and place may be from a model's, as a share of its field and radius.
FIELD_TOLERANCE, PLACE_TOLERANCE = 0.03, 0.01

Models = Mapping[int, ClusterFilter | PathLike] | PathLike | None


def barrelLayers(geometryIds: NDArray[np.uint64]) -> NDArray[np.uint8]:
    """1 to 4 for ids on the ODD's pixel barrel, and 0 for all others."""
    layer = (unpack(geometryIds, "layer") >> 1).astype(np.uint8)  # the ids are 2, 4, 6 and 8
    return layer * (unpack(geometryIds, "volume") == PIXELS.volume)


def profiles(charges: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any] | None]:
    """The y-profiles, y0, and any time slices in a table of cluster charges."""

    def block(name: str, *shape: int) -> NDArray[Any]:
        column = charges[name]
        lists = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        return lists.values.to_numpy().reshape(-1, *shape)

    slices = block("y_slices", TIME_SLICES, ROWS) if "y_slices" in charges.column_names else None
    return block("y_profile", ROWS), charges["y"].to_numpy(), slices


@cache
def _integers(bits: int) -> NDArray[np.object_]:
    """ACTS takes a subset as a list of Python integers, which are dearer to make than to pick."""
    return np.arange(2**bits).astype(object)


class ClusterFilterStage(acts.examples.IAlgorithm):
    """Writes the measurements that are read out, and a table of its decisions."""

    def __init__(
        self,
        models: Mapping[int, ClusterFilter],
        signalEfficiency: float,
        keys: Mapping[str, str],
        level: Any,
    ) -> None:
        super().__init__("ClusterFilter", level)
        self.models, self.signalEfficiency = dict(models), signalEfficiency
        self._measurements = readHandle(
            self, acts.examples.MeasurementContainer, keys["measurements"]
        )
        self._charges = readHandle(self, acts.arrow.ArrowTable, keys["charges"])
        self._subset = writeHandle(self, acts.examples.MeasurementSubset, keys["subset"])
        self._decisions = writeHandle(self, acts.arrow.ArrowTable, keys["decisions"])

    def execute(self, context: Any) -> Any:
        measurements = self._measurements(context.eventStore)
        charges = self._charges(context.eventStore).as_table()
        layers = barrelLayers(charges["geometry_id"].to_numpy())
        kept = np.ones(len(layers), dtype=bool)
        profile, y0, slices = profiles(charges)
        for layer, model in self.models.items():
            rows = np.flatnonzero(layers == layer)
            mine = profile.take(rows, axis=0), y0[rows], None if slices is None else slices[rows]
            kept[rows] = model.keep(*mine, efficiency=self.signalEfficiency)

        index = charges["measurement"].to_numpy()
        read_out = np.ones(len(measurements), dtype=bool)
        read_out[index[~kept]] = False
        indices = _integers(len(read_out).bit_length())[: len(read_out)][read_out]
        subset = acts.examples.MeasurementSubset(measurements, indices.tolist())
        self._subset(context, subset)
        size = charges["size"].to_numpy().copy()
        columns = {"measurement": index.copy(), "layer": layers, "size": size, "kept": kept}
        self._decisions(context, acts.arrow.ArrowTable.from_arrow(pa.record_batch(columns)))
        return acts.examples.ProcessCode.SUCCESS


def _load(models: Models) -> dict[int, ClusterFilter]:
    if models is None:
        models = {layer: f"odd-layer-{layer}" for layer in ODD_LAYERS}
    elif isinstance(models, str | os.PathLike):
        paths = {layer: Path(models, f"odd-layer-{layer}.json") for layer in ODD_LAYERS}
        if not any(path.is_file() for path in paths.values()):
            raise FileNotFoundError(
                f"models must be a folder with odd-layer-1.json to odd-layer-4.json, got {models}"
            )
        models = {layer: path for layer, path in paths.items() if path.is_file()}
    if not isinstance(models, Mapping) or not models or not set(models) <= set(ODD_LAYERS):
        given = list(models) if isinstance(models, Mapping) else type(models).__name__
        raise InputError(f"models must map some of the layers 1 to 4 to a model, got {given}")
    return {
        layer: model if isinstance(model, ClusterFilter) else ClusterFilter.load(model)
        for layer, model in models.items()
    }


def _refuse_mismatch(layer: int, model: ClusterFilter, charge: ClusterCharge) -> None:
    modules, place, which = charge.modules, model.placement, f"the filter model of layer {layer}"
    remedy = f"train one with `unhelix filter train --odd-layer {layer}"
    sensor = charge.sensors[PIXELS.volume]
    if differences := sensor.differences(Sensor.from_dict(model.sensor)):
        raise InputError(
            f"{which} is for another sensor than {sensor.name}, with {', '.join(differences)}: "
            f"{remedy}`"
        )
    rows = barrelLayers(modules.geometry_id) == layer
    if not rows.any():
        raise InputError(f"the filter needs the ODD, and this geometry lacks its layer {layer}")
    fields = modules.field[rows, 0]
    worst = fields[np.argmax(np.abs(fields - place.field))]
    if abs(worst / place.field - 1) > FIELD_TOLERANCE:
        raise InputError(
            f"{which} is for a field of {place.field:g} T, not {worst:.3g} T: "
            f"{remedy} --field {worst:.3g}`"
        )
    _, offset, depth = np.einsum("nij,nj->in", modules.axes[rows], modules.centre[rows])
    if np.hypot(offset - place.offset, depth + place.radius).max() > PLACE_TOLERANCE * place.radius:
        raise InputError(
            f"{which} is for modules at radius {place.radius:.1f} mm and offset {place.offset:.1f} "
            f"mm, not {-depth[0]:.1f} and {offset[0]:.1f} mm: {remedy}`"
        )


def addClusterFilter(
    s: Any,
    trackingGeometry: Any,
    field: Any,
    *,
    signalEfficiency: float | None = None,
    models: Models = None,
    seed: int = 42,
    inputMeasurements: str = "measurements",
    outputSubset: str | None = None,
    outputDecisions: str = "cluster_filter",
    logLevel: Any = None,
) -> ClusterFilterStage:
    """Give the ODD's pixel barrel a smart-pixel read-out, and drop the clusters that it rejects.

    Add it after digitisation and before seeding. Track finding must then allow pixel holes.

    Args:
        signalEfficiency: share of each layer's clusters above 2 GeV to keep; by default 0.99.
        models: {layer 1 to 4: model, file or name}, or a folder of `odd-layer-<n>.json`. A layer
            without a model is kept whole. By default, the shipped models for 2 T.
        seed: of the sensor simulation, unless `addClusterCharge` has already added that.
        outputSubset: by default the subset also replaces `measurement_subset`, which ACTS's stages
            and ours read. Name a key to leave that one as it is.
    """
    efficiency = DEFAULT_EFFICIENCY if signalEfficiency is None else signalEfficiency
    loaded = _load(models)
    for model in loaded.values():
        model.threshold(efficiency)
    sliced = any(model.features.slices for model in loaded.values())
    wanted: dict[str, Any] = {"sensors": ODD_SMART_SENSORS, "profiles": True, "slices": sliced}
    charge = clusterChargeOf(s) or addClusterCharge(
        s, trackingGeometry, field, seed=seed, logLevel=logLevel, **wanted
    )
    if PIXELS.volume not in charge.sensors or not charge.profiles or sliced > bool(charge.slices):
        raise InputError(
            "the cluster charge that this sequencer already has lacks the pixel barrel's "
            f"{'time slices' if charge.profiles else 'profiles'}: call addClusterFilter before "
            "addDedxPid, or give addClusterCharge profiles=True and slices as the models need"
        )
    for layer, model in loaded.items():
        _refuse_mismatch(layer, model, charge)

    keys = {"measurements": inputMeasurements, "charges": charge.outputCharges}
    keys |= {"subset": outputSubset or FILTERED_SUBSET, "decisions": outputDecisions}
    stage = ClusterFilterStage(
        loaded, efficiency, keys, acts.examples.defaultLogging(s, logLevel)()
    )
    s.addAlgorithm(stage)
    if outputSubset is None:
        s.addWhiteboardAlias("measurement_subset", FILTERED_SUBSET)
    return stage
