"""Histograms of collisions and decays, with what the truth adds where it is known."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.species import is_heavy_flavour
from unhelix.validation.histograms import Histograms, axis
from unhelix.validation.matching import LEAST_DISPLACED, reconstructable
from unhelix.vertexing.masses import KNOWN_DECAYS
from unhelix.vertexing.matching import MATCH_DISTANCE, birthplaces, match_collisions, match_decays
from unhelix.vertexing.vertices import Vertices

Particles = Mapping[str, NDArray[Any]]

TRACKS = axis("tracks", [1.5, 2.5, 3.5, 4.5, 6.5, 9.5, 14.5, 20.5, 30.5, 50.5, 100.5, 300.5])
RESIDUAL = axis("z - true z [µm]", np.linspace(-200, 200, 81))
PULL = axis("(z - true z) / sigma", np.linspace(-5, 5, 51))
RADIUS = axis("decay radius [mm]", [0.1, 0.3, 1, 2, 5, 10, 20, 35, 50, 70, 115, 170, 260, 360, 500])
MAP_Z = axis("z [mm]", np.linspace(-1500, 1500, 151))
MAP_R = axis("r [mm]", np.linspace(0, 500, 101))
ANY_MASS = axis("mass as pions [GeV]", np.geomspace(0.25, 1000, 121))
DECAY_TRACKS = axis("tracks", np.arange(1.5, 31))
COARSE_MASS = axis("mass as pions [GeV]", np.geomspace(0.25, 250, 31))
#: By PDG code: the name in histograms, the name shown, and the axis of the peak.
PEAKS = {
    310: ("k0s", "K0S", axis("mass as pions [GeV]", np.linspace(0.4, 0.6, 51))),
    3122: ("lambda", "Lambda", axis("mass as proton and pion [GeV]", np.linspace(1.08, 1.18, 51))),
    22: ("conversion", "conversions", axis("mass as electrons [GeV]", np.linspace(0, 0.1, 51))),
}
#: The name in histograms of the decays of new, heavy particles, and of charm, beauty and taus.
LONG_LIVED, HEAVY_FLAVOUR = "long_lived", "heavy_flavour"


def fill_collisions(
    histograms: Histograms, collisions: Vertices, track_particle: Any, particles: Particles
) -> None:
    """Truth is used if `particles` have `collision_z`. A true collision counts with two tracks."""
    histograms.count("vertex_events")
    histograms.fill("collision_tracks", (TRACKS, collisions["n_tracks"]))
    if "collision_z" not in particles:
        return
    seen = np.unique(track_particle[track_particle >= 0])
    true_z, sizes = np.unique(
        particles["collision_z"][seen[birthplaces(particles)[seen] < 0]], return_counts=True
    )
    true_z, sizes = true_z[sizes >= 2], sizes[sizes >= 2]
    matched = match_collisions(collisions["z"], true_z)
    found, true = np.isin(np.arange(len(sizes)), matched), matched >= 0
    histograms.fill_rate("collision_efficiency_vs_tracks", (TRACKS, sizes), found)
    histograms.fill_rate("collision_fake_rate_vs_tracks", (TRACKS, collisions["n_tracks"]), ~true)
    if "collision" in particles and (hard := np.flatnonzero(particles["collision"] == 1)).size:
        first = np.abs(collisions["z"][:1] - particles["collision_z"][hard[0]]) < MATCH_DISTANCE
        tracks = np.isin(hard, seen).sum().clip(2, 300)
        histograms.fill_rate("hard_first_vs_tracks", (TRACKS, [tracks]), [first.any()])
    residual = collisions["z"][true] - true_z[matched[true]]
    histograms.fill("collision_residual_z", (RESIDUAL, 1000 * residual))
    histograms.fill("collision_pull_z", (PULL, residual / collisions["sigma_z"][true]))


def fill_decays(
    histograms: Histograms,
    decays: Vertices,
    track_particle: Any,
    particles: Particles,
    min_pt: float,
    min_hits: int = LEAST_DISPLACED,
) -> None:
    """A true decay counts if two daughters have `min_pt` in GeV and `min_hits` points.

    Truth is used if `particles` have vx, vy, vz, pt, eta and n_space_points. With `parent_pdg`,
    K0S, Lambda, conversions, heavy flavour and heavy long-lived particles are told apart.
    """
    radius = np.hypot(decays["x"], decays["y"])
    histograms.fill("decay_map", (MAP_Z, decays["z"]), (MAP_R, radius))
    weighed = decays.where(np.isfinite(decays["mass"]))  # Without a field there are no masses.
    histograms.count("decays", len(decays))
    histograms.fill("decay_mass", (ANY_MASS, weighed["mass"]))
    sizes = np.minimum(weighed["n_tracks"], 30)
    histograms.fill("decay_mass_vs_tracks", (DECAY_TRACKS, sizes), (COARSE_MASS, weighed["mass"]))
    neutral = decays["points_back"] & (decays["n_tracks"] == 2) & (decays["charge"] == 0)
    for pdg, (name, _, along) in PEAKS.items():
        histograms.fill(f"decay_mass_{name}", (along, decays[KNOWN_DECAYS[pdg][0]][neutral]))
        histograms.count(f"decays_{name}", int((np.abs(decays["pdg"]) == pdg).sum()))
    if not {"vx", "vy", "vz", "pt", "eta", "n_space_points"} <= set(particles):
        return
    born = birthplaces(particles)
    matched = match_decays(decays, track_particle, born)
    histograms.fill_rate("decay_fake_rate_vs_r", (RADIUS, radius), matched < 0)
    counted = reconstructable(particles["eta"], particles["n_space_points"], min_hits)
    places, sizes = np.unique(born[counted & (particles["pt"] > min_pt)], return_counts=True)
    places = places[(places >= 0) & (sizes >= 2)]
    # A cascade lies where the first of its daughters is born.
    radii, daughters = np.full(len(born), np.inf), np.flatnonzero(born >= 0)
    np.minimum.at(radii, born[daughters], np.hypot(particles["vx"], particles["vy"])[daughters])
    for name, rows in _kinds(particles, places).items():
        found = np.isin(rows, matched)
        histograms.fill_rate(f"{name}_efficiency_vs_r", (RADIUS, radii[rows]), found)


def _kinds(particles: Particles, places: NDArray[Any]) -> dict[str, NDArray[Any]]:
    if "parent_pdg" not in particles:
        return {"decay": places}
    parent = np.abs(np.nan_to_num(particles.get("ancestor_pdg", particles["parent_pdg"])[places]))
    kinds = {name: places[parent == pdg] for pdg, (name, _, _) in PEAKS.items()}
    # The PDG's scheme numbers new particles from 32 to 60, and from a million.
    new = ((parent >= 32) & (parent <= 60)) | ((parent >= 10**6) & (parent < 10**9))
    return kinds | {LONG_LIVED: places[new], HEAVY_FLAVOUR: places[is_heavy_flavour(parent)]}
