"""The simple generators: a particle gun, displaced muons and two-body decays."""

import numpy as np

from unhelix.acts.settings import EventSettings
from unhelix.acts.sources.particles import Floats, Particles, blank_particles, make_particles
from unhelix.acts.sources.species import charge_of, mass_of, parse_charges
from unhelix.errors import InputError

#: The `parent_pdg` of the daughters of `two_body_decays`: the code of a new neutral scalar.
LONG_LIVED_PDG = 35


def _cartesian(transverse: Floats, eta: Floats, phi: Floats) -> Floats:
    return transverse[:, None] * np.column_stack([np.cos(phi), np.sin(phi), np.sinh(eta)])


def _log_flat(rng: np.random.Generator, low: float, high: float, count: int) -> Floats:
    return np.exp(rng.uniform(np.log(low), np.log(high), count))


def _species(settings: EventSettings, name: str, mass: float | None = None) -> Particles:
    """One particle of the code in the setting `name`."""
    code = getattr(settings, name)
    charge = charge_of(code, parse_charges(settings.charges))
    if not charge:
        raise InputError(f"{name} must be the code of a charged particle, got {code}")
    if not (mass := mass or mass_of(code)):
        remedy = ": give gun_mass" if name == "gun_pdg" else ""
        raise InputError(f"{name} must be a particle of known mass, got {code}{remedy}")
    particle = blank_particles(1)
    particle["pdg"], particle["charge"], particle["mass"] = code, charge, mass
    return particle


def _conjugated(particles: Particles, sign: Floats) -> Particles:
    particles["pdg"], particles["charge"] = sign * particles["pdg"], sign * particles["charge"]
    return particles


def gun_species(settings: EventSettings) -> Particles:
    return _species(settings, "gun_pdg", settings.gun_mass)


def gun(settings: EventSettings, rng: np.random.Generator) -> Particles:
    """Particles of either charge, flat in pT, eta and phi."""
    count = settings.gun_particles
    pt = rng.uniform(settings.gun_min_pt, settings.gun_max_pt, count)
    eta = rng.uniform(-settings.gun_max_eta, settings.gun_max_eta, count)
    particles = gun_species(settings).repeat(count)
    particles["momentum"] = _cartesian(pt, eta, rng.uniform(-np.pi, np.pi, count))
    return _conjugated(particles, rng.choice([-1, 1], count))


def displaced_muons(settings: EventSettings, rng: np.random.Generator) -> Particles:
    """Muons of 1 to 20 GeV that start 10 to 300 mm from the beam, within 0.8 rad of radial."""
    count = settings.llp_count
    radius, azimuth = rng.uniform(10, 300, count), rng.uniform(-np.pi, np.pi, count)
    eta, phi = rng.uniform(-2, 2, count), azimuth + rng.uniform(-0.8, 0.8, count)
    start = _cartesian(radius, eta, azimuth)
    start[:, 2] += rng.normal(0, 100, count)
    position = np.column_stack([start, np.linalg.norm(start, axis=1)])
    momentum = _cartesian(_log_flat(rng, 1, 20, count), eta, phi)
    return make_particles(13 * rng.choice([-1, 1], count), momentum, position)


def decay_species(settings: EventSettings) -> Particles:
    """The two daughters of a decay, of opposite charge whatever the sign of the second code."""
    names = ("llp_pdg", "llp_pdg" if settings.llp_pdg2 is None else "llp_pdg2")
    pair = np.concatenate([_species(settings, name) for name in names])
    codes = " and ".join(map(str, pair["pdg"].tolist()))
    ratio = pair["charge"][0] / pair["charge"][1]
    if abs(ratio) != 1:
        raise InputError(f"llp_pdg and llp_pdg2 must have charges that can cancel, got {codes}")
    if settings.llp_mass <= (threshold := pair["mass"].sum()):
        raise InputError(
            f"llp_mass must exceed {threshold:.4g} GeV to decay to {codes}, "
            f"got {settings.llp_mass} GeV"
        )
    return _conjugated(pair, np.array([1, -ratio]))


def two_body_decays(settings: EventSettings, rng: np.random.Generator) -> Particles:
    """The daughters, pair after pair, of neutral particles that decay isotropically in flight.

    The parents have |eta| < 2, and pT log-flat from a half to five times their mass or 2 GeV,
    whichever is larger. Half of them decay to the antiparticles.
    """
    count, mass, pair = settings.llp_count, settings.llp_mass, decay_species(settings)
    pt = max(mass, 2.0) * _log_flat(rng, 0.5, 5, count)
    boost = _cartesian(pt, rng.uniform(-2, 2, count), rng.uniform(-np.pi, np.pi, count)) / mass
    gamma = np.sqrt(1 + (boost**2).sum(axis=1, keepdims=True))
    position = rng.exponential(settings.llp_ctau, (count, 1)) * np.hstack([boost, gamma])

    first, second = pair["mass"] ** 2
    energy = (mass**2 + first - second) / (2 * mass)  # of the first, where the parent is at rest
    at_rest = rng.normal(size=(count, 3))
    at_rest *= np.sqrt(energy**2 - first) / np.linalg.norm(at_rest, axis=1, keepdims=True)
    along = (boost * at_rest).sum(axis=1, keepdims=True)
    momentum = at_rest + boost * (energy + along / (1 + gamma))

    daughters = np.tile(pair, count)
    daughters["momentum"] = np.stack([momentum, boost * mass - momentum], axis=1).reshape(-1, 3)
    daughters["position"] = position.repeat(2, axis=0)
    for name in ("parent", "ancestor"):
        daughters[name], daughters[f"{name}_pdg"] = np.arange(count).repeat(2), LONG_LIVED_PDG
    return _conjugated(daughters, rng.choice([-1, 1], count).repeat(2))
