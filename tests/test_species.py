import pytest

from unhelix.species import PDG_CODES, mass_and_charge


@pytest.mark.parametrize("name", PDG_CODES)
def test_usual_species_agree_with_their_antiparticles_in_the_particle_package(name):
    mass, charge = mass_and_charge(name)
    assert mass_and_charge(-PDG_CODES[name]) == (pytest.approx(mass, rel=1e-4), -charge)
