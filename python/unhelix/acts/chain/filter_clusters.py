"""Smart-pixel clusters of whole ODD events, with their truth, to train and evaluate a filter on."""

from typing import Any

import acts
import acts.arrow
import numpy as np

from unhelix.acts.chain.readout import Event
from unhelix.acts.chain.sequencer import makeSequencer
from unhelix.acts.chain.standard import QUIET, Chain
from unhelix.acts.chain.truth import TruthReader
from unhelix.acts.settings import ChainSettings
from unhelix.acts.stages.charge import addClusterCharge
from unhelix.acts.stages.cluster_filter import barrelLayers, profiles
from unhelix.acts.stages.handles import FunctionStage, readHandle
from unhelix.detectors.odd_layout import PIXELS
from unhelix.errors import InputError
from unhelix.pixelfilter.clusters import Clusters
from unhelix.pixelfilter.placement import ODD_LAYERS
from unhelix.sensor import Sensor


def barrelClusters(
    settings: ChainSettings, events: int | range, sensor: Sensor, *, slices: bool = False
) -> dict[int, Clusters]:
    """The clusters on each layer of the pixel barrel, and whether the chain's tracks use them.

    A merged cluster has the pT of its hardest particle. `settings` must have no filter and no pid.
    """
    if settings.filter or settings.pid:
        raise InputError("barrelClusters needs settings with filter and pid off")
    chain, s = Chain(settings), makeSequencer(events, numThreads=1, logLevel=QUIET, trapFpes=False)
    reconstructed: list[Event] = []
    parts: dict[int, list[Clusters]] = {layer: [] for layer in ODD_LAYERS}

    def collect(context: Any) -> None:
        table, truth = charges(context.eventStore).as_table(), truth_of(context)
        index = table["measurement"].to_numpy()
        signed = np.append(truth.particles["pt"] * np.sign(truth.particles["charge"]), 0)
        profile, y0, times = profiles(table)
        pt = signed[truth.measurements["particle"][index]]
        tracked = np.isin(index, reconstructed.pop().track_measurements)
        clusters = Clusters(profile, y0, pt, table["size"].to_numpy(), times, tracked)
        layers = barrelLayers(table["geometry_id"].to_numpy())
        for layer, found in parts.items():
            found.append(clusters[layers == layer])

    chain.addTo(s, reconstructed.append)
    sensors, seed = {PIXELS.volume: sensor}, settings.seed
    charge = addClusterCharge(
        s, chain.geometry, chain.field, sensors=sensors, seed=seed, profiles=True, slices=slices
    )
    stage = FunctionStage("barrel clusters", collect)
    charges = readHandle(stage, acts.arrow.ArrowTable, charge.outputCharges)
    truth_of = TruthReader(stage, s)
    s.addAlgorithm(stage)
    s.runOnce()
    return {layer: Clusters.concatenate(found) for layer, found in parts.items()}
