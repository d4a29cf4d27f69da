"""What a chip designer needs of a model: whole-number weights, the recipe, and test vectors."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.pixelfilter.clusters import Clusters
from unhelix.pixelfilter.device import AnalogueDevice, step_of
from unhelix.pixelfilter.metrics import PAPER_EFFICIENCY
from unhelix.pixelfilter.model import EDGE_TOLERANCE, ClusterFilter
from unhelix.storage.manifest import staged_project
from unhelix.storage.modelfile import stamp
from unhelix.storage.output import PathLike, write_summary

#: The test vectors' scores are good to this, and none lies closer than this to the threshold.
TOLERANCE = 1e-3

_ROWS = {
    False: """\
Set negative charges to 0. Let `total` be the sum of `row0` to `row12`, or 1 if that is more,
   and `last` the highest of those rows with charge. For i = 0 to 12,
   `u[i] = sqrt(row[last - i] / total)`, or 0 where `last - i` is negative.""",
    True: "For i = 0 to 12, `u[i] = row[i]`.",
}
_RECIPE = """\
# From a cluster to `keep`

Names in `code` are columns of `test_vectors.csv` or keys of `design.json`. Charges are in electrons
and `y0` in mm.

1. Keep the cluster outright, with a `score` of `inf`, if none of `row0` to `row12` is above 0, or
   if |`y0`| is above `max_y0`.
2. {rows}
3. {slices}The last entry of `u` is `y0`.
4. `x = (u - mean) / scale`, entry by entry, clipped to plus or minus `input_range`.
5. Each line of `support_vectors.csv` is one kernel, in signed integers of `weight_bits` bits. Its
   weight is `w = weight * weight_step`, and its vector `s = (s0, s1, ...) * support_step`.
6. `score = bias + sum of w * K`, with
   `K = (1 - r) * tanh(k * dot(x, s) - delta) + r * exp(-gamma * |x - s|^2)`.
7. `keep = score >= threshold`.

`test_vectors.csv` has each cluster's inputs, `x`, `score` and `keep`, without the device's noise.
The scores are good to {tolerance:g}, and none is closer than that to the threshold.
`model.json` is the same quantised model, for `unhelix filter evaluate` and `ClusterFilter.load`.
"""
_SLICES = """\
Append 13 entries for each of `slices`, made in the same way from the charges up to that
   200 ps slice (`slice<n>_row<i>`), with any `total` and `last` still those of the final rows.
   """


def _with_edge_cases(clusters: Clusters, model: ClusterFilter) -> Clusters:
    """The first two lose their charge and leave the module, so that each rule has a vector."""
    profile, y0 = clusters.profile.copy(), clusters.y0.copy()
    profile[0], y0[1] = 0, model.placement.half_width + 1
    return replace(clusters, profile=profile, y0=y0)


def _quantised(model: ClusterFilter, clusters: Clusters, cut: float) -> ClusterFilter:
    """A model for ideal arithmetic, in the fewest bits that change no decision on `clusters`."""
    X, judged = model.inputs(clusters.profile, clusters.y0, clusters.slices)
    scores = model.machine.decision_function(X[judged])
    clear = np.abs(scores - cut) > TOLERANCE
    for bits in range(8, 53):
        device = AnalogueDevice(input_range=1e6, weight_bits=bits, kernel_noise=0)
        machine = device.program(model.machine)
        if np.all(((machine.decision_function(X[judged]) >= cut) == (scores >= cut))[clear]):
            break
    return replace(model, machine=machine, device=device)


def _write_table(path: Path, columns: dict[str, NDArray[Any]]) -> None:
    table = np.column_stack(list(columns.values()))
    np.savetxt(path, table, "%.17g", ",", header=",".join(columns), comments="")


def _named(prefix: str, block: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {f"{prefix}{i}": column for i, column in enumerate(block.T)}


def _test_vectors(
    model: ClusterFilter, stored: ClusterFilter, clusters: Clusters, cut: float
) -> dict[str, NDArray[Any]]:
    given = clusters.profile, clusters.y0, clusters.slices
    scores = stored.score(*given)
    columns = _named("row", clusters.profile)
    if clusters.slices is not None:
        for time in model.features.slices:
            columns |= _named(f"slice{time}_row", clusters.slices[:, time])
    columns |= {"y0": clusters.y0} | _named("x", stored.inputs(*given)[0])
    columns |= {"score": scores, "keep": scores >= cut}
    clear = np.minimum(np.abs(scores - cut), np.abs(model.score(*given) - cut)) > TOLERANCE
    return {name: column[clear] for name, column in columns.items()}


def export(
    model: ClusterFilter,
    clusters: Clusters,
    folder: PathLike,
    efficiency: float = PAPER_EFFICIENCY,
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write the quantised machine, the recipe that applies it, and test vectors.

    Args:
        model: one trained for a device keeps its bits; any other gets the fewest that change no
            test vector's decision.
        clusters: to make the test vectors from.
        folder: gets `design.json`, `support_vectors.csv`, `test_vectors.csv`, `README.md` and
            `model.json`.
        efficiency: the share above 2 GeV that the threshold keeps.
        overwrite: replace an earlier export.

    Returns:
        The content of `design.json`.
    """
    if not np.isfinite(cut := model.threshold(efficiency)):
        raise InputError(f"efficiency must leave something to drop, got {efficiency}")
    if len(clusters) < 2:
        raise InputError(f"test vectors need at least 2 clusters, got {len(clusters)}")
    clusters = _with_edge_cases(clusters, model)
    stored = model if model.device else _quantised(model, clusters, cut)
    machine, features, device = stored.machine, stored.features, stored.device or AnalogueDevice()
    support_step, weight_step = (
        step_of(device.weight_bits, float(np.abs(x).max()) or 1.0)
        for x in (machine.support, machine.weights)
    )
    vectors = _test_vectors(model, stored, clusters, cut)
    design = {
        **stamp("filter design", 1),
        "efficiency": efficiency,
        "threshold": cut,
        "bias": machine.bias,
        **machine.kernel._asdict(),
        "support_vectors": len(machine.support),
        "support_step": support_step,
        "weight_step": weight_step,
        **asdict(device),
        **asdict(features),
        "max_y0": model.placement.half_width + EDGE_TOLERANCE,
        "test_vectors": len(vectors["keep"]),
        "sensor": model.sensor,
        "placement": asdict(model.placement),
    }
    codes = {"weight": machine.weights / weight_step} | _named("s", machine.support / support_step)
    recipe = _RECIPE.format(
        rows=_ROWS[features.raw], slices=_SLICES if features.slices else "", tolerance=TOLERANCE
    )
    made = {"efficiency": efficiency}
    with staged_project(folder, "filter export", made, overwrite=overwrite) as scratch:
        whole = {name: np.rint(column).astype(np.int64) for name, column in codes.items()}
        _write_table(scratch / "support_vectors.csv", whole)
        _write_table(scratch / "test_vectors.csv", vectors)
        (scratch / "README.md").write_text(recipe, encoding="utf-8")
        stored.save(scratch / "model.json")
        write_summary(scratch / "design.json", design, indent=1)
    return design
