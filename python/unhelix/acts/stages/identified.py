"""Our fit once more, with the mass that dE/dx gives each track."""

from typing import Any

import acts
import acts.arrow
import numpy as np
from numpy.typing import NDArray

from unhelix.acts.stages.handles import (
    Columns,
    FunctionStage,
    readHandle,
    tableColumns,
    writeHandle,
)
from unhelix.acts.stages.notes import notesOf
from unhelix.acts.stages.spacepoints import coordinates
from unhelix.acts.tables import candidateTable, readCandidates, readErrors
from unhelix.errors import InputError
from unhelix.species import PDG_CODES, mass_and_charge

#: A track takes a species' mass if it is that species with more than this probability.
LEAST_PROBABILITY = 0.5
#: It takes its measured mass if even the lower limit on that is so many times every species'.
SURELY_HEAVIER = 1.5
#: In GeV. A nearly straight track can measure any mass, and the fit takes none from 10 TeV.
HEAVIEST = 9999.0


def identifiedMasses(pid: Columns, usual: float) -> NDArray[np.float32]:
    """For each row of the dE/dx table, the mass in GeV to fit with; `usual` if in doubt."""
    names = [name for name in PDG_CODES if f"prob_{name}" in pid]
    species = dict(zip(names, mass_and_charge(names)[0], strict=True))
    known = {
        name: np.nan_to_num(column) for name, column in pid.items() if column.dtype.kind == "f"
    }
    masses = np.full(len(known["mass"]), usual, np.float32)
    for name, mass in species.items():
        masses[known[f"prob_{name}"] > LEAST_PROBABILITY] = mass
    heavy = known["mass_lower"] > SURELY_HEAVIER * max(species.values(), default=usual)
    masses[heavy] = np.maximum(known["mass"], known["mass_lower"])[heavy].clip(max=HEAVIEST)
    return masses


def addIdentifiedFit(
    s: Any, *, pid: str = "dedx_pid", outputTable: str = "identified_tracks"
) -> Any:
    """Refit the tracks of the last `addHelixTracking`, each with the mass that dE/dx identifies.

    Args:
        s: the sequencer.
        pid: the key of `addDedxPid`'s table for these tracks.
        outputTable: gets the same rows and columns as `helix_tracks`, and `fit_mass` in GeV.

    Returns:
        The sequencer.
    """
    if (fast := notesOf(s).fastTracks) is None:
        raise InputError("addIdentifiedFit must come after addHelixTracking")

    def refit(context: Any) -> None:
        store = context.eventStore
        masses = identifiedMasses(tableColumns(verdicts(store).as_table()), fast.hypothesis.mass)
        tracks, xyz = table(store).as_table(), coordinates(points(store))
        found = readCandidates(tracks)
        errors = readErrors(tracks, found.hits, len(xyz[0]))
        fitted = fast.seeder.refit(*xyz, found, masses, **errors)
        output(context, candidateTable(vars(fitted) | {"fit_mass": masses}, errors))

    stage = FunctionStage("refit with identified masses", refit)
    points = readHandle(stage, acts.SpacePointContainer, fast.spacePoints)
    table, verdicts = (readHandle(stage, acts.arrow.ArrowTable, key) for key in (fast.table, pid))
    output = writeHandle(stage, acts.arrow.ArrowTable, outputTable)
    s.addAlgorithm(stage)
    return s
