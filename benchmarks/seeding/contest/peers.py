"""ACTS's GBTS and GridTriplet seeders as entrants. Their settings are in `tunes`."""

import json
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import acts
import acts.examples as ex
import numpy as np
from acts.examples.reconstruction import addGbtsTraining

from benchmarks.seeding.contest.race import Entrant
from benchmarks.seeding.contest.samples import FIELD, Tracker
from benchmarks.seeding.contest.tunes import MIN_PT, GbtsTune
from unhelix.acts import EventSettings, addSpacePoints, addTrackFinding, detectorFromGeometry
from unhelix.acts.geometry.configs import json_file
from unhelix.acts.stages.stock import INITIAL_UNCERTAINTY, STOCK_SEEDING_REACH
from unhelix.detectors import Detector

Json = dict[str, Any]

COMMON = {"bFieldInZ": FIELD * acts.UnitConstants.T, "level": acts.logging.FATAL}
RING_GAP = 10.0  # mm between the module radii of two rings of a disc


def add_pixel_points(s: Any, tracker: Tracker, prefix: str, *, reach: float) -> str:
    """Space points on the pixel layers that begin within this |z|."""
    layers = detectorFromGeometry(tracker.geometry).layers
    near = tuple(each for each in layers if min(abs(each.z_min), abs(each.z_max)) < reach)
    detector = Detector("selection", near)
    return addSpacePoints(s, tracker.geometry, detector, technologies=["pixel"], prefix=prefix)


def add_ckf(s: Any, tracker: Tracker, prefix: str, **cuts: Any) -> None:
    """Parameters from `<prefix>seeds`, then the standard chain's track finding."""
    whole = {}  # ACTS 47, on which the native stage is timed, has only seeds of three points
    if acts.__version__[0] >= 48:
        whole["spacePointSelection"] = ex.SeedSpacePointSelection.All
    s.addAlgorithm(
        ex.TrackParamsEstimationAlgorithm(
            level=acts.logging.FATAL,
            inputSeeds=f"{prefix}seeds",
            outputTrackParameters=f"{prefix}estimatedparameters",
            outputSeeds=f"{prefix}estimatedseeds",
            trackingGeometry=tracker.geometry,
            magneticField=tracker.field,
            **whole,
            **INITIAL_UNCERTAINTY,
        )
    )
    addTrackFinding(s, tracker.geometry, tracker.field, prefix=prefix, **{"minPt": MIN_PT} | cuts)


@cache
def gbts_layers(tracker: Tracker) -> tuple[list[Json], Json, dict[int, complex]]:
    """A layer for each pixel barrel and ring, the decoy layer, and each layer's z + ir.

    GBTS wants four points in a seed that starts on the innermost barrel, which loses the tracks
    that cross only three pixel layers. The decoy is one far module of that barrel, listed as a
    layer without links, which takes over that rank.
    """
    context = tracker.detector.nominalGeometryContext()
    modules = defaultdict(list)
    for i, surface in tracker.geometry.geoIdSurfaceMap().items():
        if i.sensitive:
            x, y, z = surface.center(context)
            name = {
                "volume": i.volume,
                "layer": i.layer,
                "sensitive": i.sensitive,
                "extra": i.extra,
            }
            modules[i.volume, i.layer].append((np.hypot(x, y), z, name))
    pixels = [e for e in detectorFromGeometry(tracker.geometry).layers if e.technology == "pixel"]
    layers, places = [], {}
    for layer in pixels:
        r, z, names = zip(*modules[layer.volume, layer.layer], strict=True)
        kind = "barrel" if layer.shape == "cylinder" else "endcap"
        order = np.argsort(r)
        rings = np.split(order, np.flatnonzero(np.diff(np.take(r, order)) > RING_GAP) + 1)
        for ring, rows in enumerate(rings):
            number = 1000 * layer.volume + 10 * layer.layer + ring
            surfaces = [names[row] for row in rows]
            if kind == "barrel":
                surfaces = [{"volume": layer.volume, "layer": layer.layer}]
            layers.append({"id": number, "type": kind, "technology": "pixel", "surfaces": surfaces})
            places[number] = complex(np.take(z, rows).mean(), np.take(r, rows).mean())
    first = min((e for e in pixels if e.shape == "cylinder"), key=lambda each: each.r_min)
    far = min(modules[first.volume, first.layer], key=lambda m: (-round(m[1]), m[0]))
    decoy = {"id": 1, "type": "barrel", "technology": "pixel", "surfaces": [far[2]]}
    return layers, decoy, places


@cache
def gbts_links(tracker: Tracker) -> frozenset[tuple[int, int]]:
    """The (inner, outer) layer pairs that ACTS's own training finds, made symmetric in z."""
    layers, _, places = gbts_layers(tracker)
    muons = EventSettings(source="gun", gun_particles=50, gun_min_pt=MIN_PT, seed=1000)
    s = tracker.sequencer(muons, events=600)
    with json_file({"layers": layers}) as layer_file, tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "links.json")
        files = {"geometryFile": layer_file, "outputConnectionTable": table}
        addGbtsTraining(s, tracker.geometry, probThreshold=0.02, **files)
        s.run()
        links = {(e["inner"], e["outer"]) for e in json.loads(table.read_text())["connections"]}
    # Links from a barrel to a disc's inner ring cost a tenth of the time and add no particle.
    kinds = {layer["id"]: layer["type"] for layer in layers}
    links = {(a, b) for a, b in links if kinds[a] == kinds[b] or b % 10 > 0}
    links = {(a, b) for a, b in links if a // 10 != b // 10}  # nor do those within a disc
    mirror = {
        number: min(places, key=lambda other: abs(places[other] + place.conjugate()))
        for number, place in places.items()
    }
    return frozenset(links | {(mirror[inner], mirror[outer]) for inner, outer in links})


def gbts(name: str, tune: GbtsTune, *, decoy: bool = True, ckf: bool = False) -> Entrant:
    def add(s: Any, tracker: Tracker, prefix: str) -> None:
        layers, decoy_layer, places = gbts_layers(tracker)
        links = sorted(
            pair for pair in gbts_links(tracker) if abs(places[pair[1]].real) < tune.reach
        )
        connections = [{"inner": inner, "outer": outer} for inner, outer in links]
        with (
            json_file({"layers": [decoy_layer, *layers] if decoy else layers}) as layer_file,
            json_file({"connections": connections}) as link_file,
        ):
            seeder = ex.GraphBasedSeedingAlgorithm(
                inputSpacePoints=add_pixel_points(s, tracker, prefix, reach=tune.reach),
                inputClusters="clusters",
                outputSeeds=f"{prefix}seeds",
                trackingGeometry=tracker.geometry,
                layerMappingFile=layer_file,
                connectorInputFile=link_file,
                collisionRegionMin=-tune.max_z0,
                collisionRegionMax=tune.max_z0,
                seedFinderConfig=ex.GraphBasedSeedingConfig(minSeedLevel=2),
                graphConfig=ex.GbtsGraphBuilderConfig(
                    minPt=tune.min_pt, minDeltaRadius=tune.least_step, matchBeforeCreate=True
                ),
                **COMMON,
            )
        s.addAlgorithm(seeder)
        if ckf:
            add_ckf(s, tracker, prefix, minPt=tune.min_pt)

    return Entrant(name, add, ckf=ckf)


def add_triplets(s: Any, points: str, prefix: str, cuts: Json) -> None:
    keys = {"inputSpacePoints": points, "outputSeeds": f"{prefix}seeds"}
    s.addAlgorithm(ex.GridTripletSeedingAlgorithm(**keys, **{"minPt": MIN_PT} | cuts, **COMMON))


def grid_triplet(name: str, cuts: Json, *, ckf: bool = False) -> Entrant:
    def add(s: Any, tracker: Tracker, prefix: str) -> None:
        add_triplets(
            s, add_pixel_points(s, tracker, prefix, reach=STOCK_SEEDING_REACH), prefix, cuts
        )
        if ckf:
            add_ckf(s, tracker, prefix)

    return Entrant(name, add, ckf=ckf)


def second_pass(name: str, first: Entrant, cuts: Json) -> Entrant:
    """ACTS's way to displaced tracks: triplets on the strip hits that `first` has left."""

    def add(s: Any, tracker: Tracker, prefix: str) -> None:
        s.addAlgorithm(
            ex.MeasurementFilterAlgorithm(
                level=acts.logging.FATAL,
                inputTracks=f"{first.prefix}ambi_tracks",
                inputMeasurementSubset="measurement_subset",
                outputMeasurementSubset=f"{prefix}measurement_subset",
            )
        )
        detector, strips = detectorFromGeometry(tracker.geometry), ["strip", "stereo"]
        points = addSpacePoints(s, tracker.geometry, detector, technologies=strips, prefix=prefix)
        add_triplets(s, points, prefix, cuts)

    return Entrant(name, add, after=first)
