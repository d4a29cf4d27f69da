"""Every kernel on generated input gives a well-formed result. Only wild input may be refused.

scripts/sanitize runs these under AddressSanitizer and UBSan.
"""

import os
from contextlib import nullcontext, suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unhelix
from toy_tracks import collision, crossings
from unhelix import InputError, Seeder, detectors, pid, sensor
from unhelix._core import kernel_machine, supported_isas
from unhelix.detectors import Detector, Layer, Material
from unhelix.pixelfilter.machine import Kernel, Machine

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
examples = settings(max_examples=int(os.environ.get("UNHELIX_EXAMPLES", "25")))

FINITE_EDGES = [0.0, -0.0, 1e-42, 1e-20, 1.0, -1.0, 1e6, 3e9, -3e9, 1e19, 3e38, -3e38]
EDGES = [*FINITE_EDGES, 1e300, -1e300, 5e-324, np.nan, np.inf, -np.inf]
rngs = st.integers(0, 2**32).map(np.random.default_rng)
isas = st.sampled_from(supported_isas())
#: Sizes around the vector widths, where loops have their tails.
sizes = st.sampled_from([0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 65, 300])


either = pytest.mark.parametrize("wild", [False, True], ids=["valid", "wild"])


def refusable(wild):
    return suppress(InputError) if wild else nullcontext()


def magnitudes(low, high):
    return st.floats(np.log(low), np.log(high)).map(lambda v: float(np.clip(np.exp(v), low, high)))


def signed(values):
    return st.builds(lambda value, sign: value * sign, values, st.sampled_from([1, -1]))


def spoilt(draw, values, edges=EDGES):
    """`values` with up to three of them replaced by extreme ones."""
    values = np.array(values, dtype=float)
    for value in (
        draw(st.lists(st.sampled_from(edges), max_size=3)) if values.size and edges else ()
    ):
        values.flat[draw(st.integers(0, values.size - 1))] = value
    return values


@st.composite
def layers(draw):
    across, depth = draw(magnitudes(0.01, 1e4)), draw(st.sampled_from([0, 0.1, 5, 500]))
    along = draw(magnitudes(1e-3, 1e4))
    details = {
        "technology": draw(st.sampled_from(["pixel", "strip", "stereo"])),
        "sigma_u": draw(st.none() | magnitudes(1e-9, 100)),
        "sigma_v": draw(st.none() | magnitudes(1e-9, 1000)),
        "stereo_shift": draw(st.sampled_from([0, -165, 9000])),
    }
    if draw(st.booleans()):
        return Layer("cylinder", across, across + depth, -along, along, **details)
    z = draw(signed(st.just(across)) | st.just(0.0))
    return Layer("disc", along / 4, along, z, z + depth, **details)


shells = st.builds(
    Material,
    st.sampled_from(["cylinder", "disc"]),
    st.floats(-2000, 2000),
    st.just((-500.0, 0.0, 900.0)),
    st.tuples(st.floats(0, 0.1), st.floats(0, 100)),
)
barrel = [Layer("cylinder", r, r + 2, -900, 900) for r in (30, 60, 100, 150, 220)]
trackers = st.sampled_from([detectors.odd(), detectors.trackml()]) | st.builds(
    lambda usual, others, material, profile: Detector(
        "generated", (*usual, *others), tuple(material), 2.0, profile
    ),
    st.sampled_from([[], barrel, barrel + barrel]),
    st.lists(layers(), min_size=3, max_size=8),
    st.lists(shells, max_size=3),
    st.sampled_from([(), ((0, 1),), ((0, 1), (10, 0)), ((100, 1), (900, -3))]),
)
seeder_settings = st.fixed_dictionaries(
    {"simd": isas, "displaced": st.booleans(), "threads": st.sampled_from([1, 3])},
    optional={
        "field": signed(magnitudes(0.05, 20)),
        "min_pt": magnitudes(0.05, 1000),
        "max_d0": st.just(0) | magnitudes(1e-3, 1e6),
        "max_z0": st.just(0) | magnitudes(1e-3, 1e6),
        "beam_x": st.floats(-100, 100),
        "beam_z": st.floats(-1e4, 1e4),
    },
)


@st.composite
def events(draw, detector, field):
    """Tracks, a narrow jet, noise on the layers, repeated points and extreme ones."""
    rng = draw(rngs)
    parts = [collision(detector, draw(sizes), rng, field=field)[0][:3]]
    eta, phi = rng.normal(draw(st.sampled_from([0, 2, np.pi])), 1e-3, (2, min(draw(sizes), 65)))
    parts.append(crossings(detector, draw(magnitudes(0.1, 1e9)), eta, phi, field=field)[:3])
    count = min(draw(sizes), 33)
    for layer in detector.layers:
        r, phi = rng.uniform(layer.r_min, layer.r_max, count), rng.uniform(0, 7, count)
        parts.append(
            [r * np.cos(phi), r * np.sin(phi), rng.uniform(layer.z_min, layer.z_max, count)]
        )
    points = np.hstack(parts)
    return spoilt(draw, np.hstack([points, points[:, : draw(sizes)]]), FINITE_EDGES)


@examples
@given(st.data(), trackers, seeder_settings, st.sampled_from([None, 0.000511, 0.14, 1000.0]))
def test_seeder(data, detector, options, mass):
    seeder = Seeder(detector, **options)
    x, y, z = data.draw(events(detector, seeder.field))
    tracks = seeder.search(x, y, z, mass=mass)
    assert len(np.unique(tracks.hits)) == len(tracks.hits) <= len(x) - tracks.n_off_layer
    assert np.isin(tracks.hits, np.arange(len(x))).all()
    assert np.isin(tracks.seeds, tracks.hits).all()
    assert (np.diff(tracks.offsets) >= 3).all()
    assert (tracks.pt > 0).all()
    for name in ("pt", "eta", "phi", "d0", "z0", "chi2", *(["covariance"] if mass else [])):
        assert np.isfinite(getattr(tracks, name)).all(), name


@either
@examples
@given(st.data(), rngs, sizes, st.lists(st.sampled_from(FINITE_EDGES[:8]), min_size=3, max_size=3))
def test_unravel_and_peaks(wild, data, rng, size, axis):
    x, y, z = spoilt(data.draw, rng.normal(0, 300, (3, size)), EDGES * wild)
    widths = {
        name: data.draw(magnitudes(1e-9 if wild else 1e-3, 1e9)) for name in ("delta_r", "delta_l")
    }
    with refusable(wild):
        R, L = unhelix.unravel(x, y, z, xc=axis[0], yc=axis[1], nu=axis[2])
        assert np.isfinite([R, L]).all()
        assert sum(unhelix.peaks(R, L, **widths, min_hits=1).count.tolist()) == size


@either
@examples
@given(st.data(), rngs, sizes, st.booleans(), signed(magnitudes(1e-3, 900)), magnitudes(50, 1e8))
def test_scan(wild, data, rng, size, prompt, nu, radius):
    x, y, z = spoilt(data.draw, rng.normal(0, 300, (3, size)), [0, 1e-42, 2e3, np.nan] * wild)
    region = {"azimuth": (3.1, 3.2)} if prompt else {"xc": (radius, radius + 9), "yc": (-5, 5)}
    region |= {"nu": (nu, 1.01 * nu), "radius": (radius, 1.01 * radius)}
    if not wild:  # a region that always fits in max_cells
        region |= {"nu": (np.sign(nu), 1.001 * np.sign(nu)), "radius": (1000 + radius % 999,) * 2}
        region |= {} if prompt else {"xc": (region["radius"][0],) * 2}
    with refusable(wild):
        found = unhelix.scan(
            x, y, z, **region, delta_xy=5, delta_z=50, min_hits=3, max_cells=30_000, threads=2
        )
        assert all(len(hits) >= 3 and max(hits) < size for hits in found.hits.tolist())


@either
@examples
@given(st.data(), rngs, sizes, st.sampled_from(sorted(sensor.SENSORS)), st.booleans())
def test_sensor(wild, data, rng, size, name, fatras):
    size = min(size, 17)
    columns = {key: rng.normal(0, 2, size) for key in ("cot_alpha", "cot_beta", "x", "y", "field")}
    columns |= {key: 10 ** rng.uniform(-3, 2, size) for key in ("momentum", "mass")}
    if data.draw(st.booleans()):
        columns["deposit"] = 10 ** rng.uniform(-7, -2, size)
    key = data.draw(st.sampled_from(sorted(columns)))
    columns[key] = spoilt(data.draw, columns[key], EDGES * wild)
    groupings = [None, [0, size], [0, 0, size // 2, size], *[[0, 99], [1]] * wild]
    offsets = data.draw(st.sampled_from(groupings))
    model = sensor.get(name)
    with refusable(wild):
        clusters = sensor.simulate(
            model, None, **columns, fatras=fatras, offsets=offsets, slices=model.time_slices > 0
        )
        assert np.isfinite([clusters.x, clusters.y])[:, clusters.charge > 0].all()
        assert clusters.offsets[-1] == len(clusters.pixel_charge)
    with refusable(wild):
        mass, deposit = columns["mass"], columns.get("deposit")
        loss = sensor.energy_loss(None, columns["momentum"], 0.2, mass=mass, deposit=deposit)
        assert (loss >= 0).all()
    with refusable(wild):
        assert (model.digitise(columns[key]) <= model.saturation).all()


@st.composite
def track_hits(draw, wild):
    """Offsets, and two positive columns with some extreme values if `wild`."""
    rng = draw(rngs)
    offsets = np.cumsum([0, *draw(st.lists(sizes, min_size=1, max_size=20))])
    return offsets, *(
        spoilt(draw, rng.lognormal(0, 1, offsets[-1]), EDGES * wild) for _ in range(2)
    )


@either
@examples
@given(st.data(), st.integers(0, 400), st.floats(0, 0.999), st.integers(1, 9))
def test_dedx_estimators(wild, data, drop, fraction, slots):
    offsets, values, _ = data.draw(track_hits(wild))
    tracks = [track.tolist() for track in np.split(values, offsets[1:-1])]
    for estimate in (
        lambda: pid.truncated_mean(tracks, drop, fraction=fraction, drop_ties=drop % 2 == 1),
        lambda: pid.threshold_mean(tracks, 1.0),
        lambda: pid.l_estimator(tracks, np.ones(slots)),
    ):
        with refusable(wild):
            assert len(estimate()) == len(tracks)


@pytest.fixture(scope="module")
def likelihoods():
    return {isa: pid.Likelihood(simd=isa) for isa in supported_isas()}


@either
@examples
@given(data=st.data(), isa=isas)
def test_dedx_likelihood(wild, likelihoods, data, isa):
    offsets, charge, path = data.draw(track_hits(wild))
    momentum = spoilt(data.draw, np.geomspace(0.01, 100, len(offsets) - 1), EDGES * wild)
    with refusable(wild):
        columns = likelihoods[isa].evaluate(offsets, 1e4 * charge, 0.2 * path, momentum)
        assert (columns["dedx_hits"] <= np.diff(offsets)).all()
        assert not ((columns["prob_pion"] < 0) | (columns["prob_pion"] > 1.0001)).any()


@either
@examples
@given(st.data(), rngs, sizes, sizes, st.integers(0, 41), isas)
def test_kernel_machine(wild, data, rng, n_support, n_rows, width, isa):
    support, rows = (
        spoilt(data.draw, rng.normal(size=(n, width)), EDGES * wild) for n in (n_support, n_rows)
    )
    kernel = Kernel(*spoilt(data.draw, [0.5, 0.1, 0.2, 0.3], EDGES * wild))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNHELIX_SIMD", isa)
        with refusable(wild):
            assert kernel(support, rows).shape == (n_support, n_rows)
        with refusable(wild):
            machine = Machine(kernel, support, rng.normal(size=n_support), 0.1)
            assert machine.decision_function(rows).shape == (n_rows,)


@examples
@given(st.data(), rngs, sizes, st.integers(1, 3))
def test_cluster_features(data, rng, size, profiles):
    shape = (size, 13 * profiles)
    charges = spoilt(data.draw, rng.normal(500, 500, shape) * (rng.random(shape) < 0.3))
    y0, scale = spoilt(data.draw, rng.normal(size=size)), np.ones(shape[1] + 1)
    features, valid = kernel_machine.features(charges, y0, 0 * scale, scale)
    assert np.isfinite(features[valid]).all()
