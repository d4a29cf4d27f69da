import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.stats import landau

from unhelix import sensor

KEV = 1e6


def peak_and_width(losses):
    counts, edges = np.histogram(losses, 400, (0, 2 * np.median(losses)))
    density, centres = gaussian_filter1d(counts.astype(float), 4), (edges[1:] + edges[:-1]) / 2
    return centres[density > 0.97 * density.max()].mean(), np.ptp(
        centres[density > density.max() / 2]
    )


def fatras_deposits(momentum, mass, thickness, count):
    """Landau's distribution without the density effect, in GeV, as FATRAS draws it."""
    beta2 = momentum**2 / (momentum**2 + mass**2)
    xi = 17.825 * thickness / beta2
    peak = xi * (np.log(1022 * (momentum / mass) ** 2 * xi / 0.173**2) + 0.2 - beta2)
    standard = landau.rvs(size=count, random_state=1) * np.pi / 2 + np.log(np.pi / 2)
    return (peak + xi * (standard + 0.2228)) / KEV


@pytest.mark.parametrize("microns", [35, 300])
def test_peak_and_width_are_bichsels(shared, microns):
    path = shared / f"data/bichsel-straggling-silicon/foldspec_muon_1000mev_{microns}micron.dat"
    rows = [line for line in path.read_text().splitlines() if line.strip()]
    energy, density = np.array([(float(row[5:17]), float(row[25:37])) for row in rows]).T
    fine = np.linspace(energy[0], energy[-1], 50_000)
    half = fine[np.interp(fine, energy, density) > density.max() / 2]
    peak, width = peak_and_width(1e9 * sensor.energy_loss("muon", np.ones(400_000), microns / 1000))
    assert peak == pytest.approx(energy[density.argmax()], rel=0.05)
    assert width == pytest.approx(np.ptp(half), rel=0.1)


def test_mean_loss_of_a_slow_proton_is_the_tabulated_stopping_power():
    # NIST PSTAR: 5.84 MeV cm2/g in silicon at 100 MeV.
    losses = sensor.energy_loss("proton", np.full(50_000, 0.4446), 0.3)
    assert 1000 * losses.mean() / (0.03 * 2.329) == pytest.approx(5.84, rel=0.02)


def test_loss_grows_with_the_square_of_the_charge():
    single, double = (
        sensor.energy_loss(None, np.full(50_000, 5.0), 0.2, mass=10.0, charge=z).mean()
        for z in (1, 2)
    )
    assert double / single == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize(("momentum", "mass"), [(0.5, 0.1396), (1.3, 0.1396), (0.4, 0.4937)])
def test_fatras_deposits_get_the_stand_alone_shape_and_keep_their_order(momentum, mass):
    deposit = fatras_deposits(momentum, mass, 0.125, 200_000)
    chain = sensor.energy_loss(None, momentum, 0.125, mass=mass, deposit=deposit)
    alone = sensor.energy_loss(None, np.full(200_000, momentum), 0.125, mass=mass, seed=1)
    levels = [0.05, 0.25, 0.5, 0.75, 0.9]
    np.testing.assert_allclose(np.quantile(chain, levels), np.quantile(alone, levels), rtol=0.03)
    ranks = [values.argsort().argsort() for values in (deposit, chain)]
    assert np.corrcoef(*ranks)[0, 1] > 0.7


@pytest.mark.parametrize("species", ["proton", "electron", "muon"])
def test_a_huge_deposit_escapes(species):
    deposit = np.full(5000, 0.3)
    charge = sensor.simulate("odd-pixel", species, 10.0, deposit=deposit, fatras=True).charge
    assert 7000 < np.median(charge) < 25_000


def test_an_exact_deposit_becomes_pairs_and_none_becomes_nothing():
    ideal = sensor.Sensor(noise=0, threshold=0, tot_bits=0)
    deposit = np.array([1e-5, 3.6e-5, 2e-3, 0])
    charge = sensor.simulate(ideal, "pion", 1.0, cot_alpha=2.0, deposit=deposit).charge
    np.testing.assert_allclose(charge, deposit / 3.6e-9, rtol=1e-5)
    assert sensor.simulate("odd-pixel", "pion", 1.0, deposit=0.0, fatras=True).charge == [0]
