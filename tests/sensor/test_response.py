import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unhelix import sensor

RAW = replace(sensor.SMART_PIXEL, noise=0, threshold=0, tot_bits=0)


def test_sizes_and_charges_follow_pixelav(shared):
    files = sorted((shared / "data/smartpixel-pixelav-minbias/2024-08").glob("labels*"))
    table = pq.read_table(files)
    label = {name: table[name].to_numpy() for name in table.column_names}
    pixels = pq.read_table([f.with_name(f.name.replace("labels", "recon2D")) for f in files])
    theirs = np.column_stack([pixels[str(i)].to_numpy() for i in range(273)]).reshape(-1, 13, 21)
    alpha, beta = label["cotAlpha"], label["cotBeta"]
    momentum = np.sqrt(label["n_x"] ** 2 + label["n_y"] ** 2 + label["n_z"] ** 2)
    place = {name: label[f"{name}-midplane"] / 1000 for name in "xy"}
    clusters = sensor.simulate(
        RAW, "pion", momentum, cot_alpha=alpha, cot_beta=beta, field=3.8, **place
    )

    def measures(images):
        lit, profile = images > 400, images.sum(axis=2)
        middle = (profile @ np.arange(13) / profile.sum(axis=1)).mean()
        return [np.median(profile.sum(axis=1)), middle, *(lit.any(axis=a).sum() for a in (1, 2))]

    ours = clusters.image(centre=(0, 0))
    for bins in (np.digitize(np.abs(alpha), [0.5, 2, 5]), np.digitize(beta, [-0.15, 0, 0.15])):
        for rows in (bins == i for i in range(4)):
            np.testing.assert_allclose(measures(ours[rows]), measures(theirs[rows]), rtol=0.08)


def test_the_field_drifts_charge_across_it():
    def centre(**field):
        clusters = sensor.simulate(RAW, "pion", np.ones(4000), **field)
        return np.array([clusters.x.mean(), clusters.y.mean()])

    # PixelAV's clusters lie 15 um to -y at 3.8 T.
    np.testing.assert_allclose(centre(field=3.8), [0, -0.015], atol=0.001)
    np.testing.assert_allclose(centre(field=-3.8), [0, 0.015], atol=0.001)
    np.testing.assert_allclose(centre(field_y=3.8), [0.015, 0], atol=0.0015)


def test_the_papers_sensor_saturates_at_twice_a_minimum_ionising_particle():
    fast = sensor.simulate("atlas-pixel", "pion", np.full(4000, 2.0))
    assert np.median(fast.charge) / 125 == pytest.approx(128, rel=0.1)
    assert (fast.pixel_charge % 125 == 0).all()
    assert fast.pixel_charge.min() >= 3000
    slow = sensor.simulate("atlas-pixel", "proton", np.full(500, 0.3))
    assert slow.pixel_charge.max() == 255 * 125
    assert slow.saturated.all()
    assert fast.saturated.mean() < 0.06


def test_noise_has_the_stated_size():
    noisy = replace(RAW, noise=80, pitch_x=5, pitch_y=5)
    charge = sensor.simulate(noisy, "pion", np.ones(5000), x=0, y=0, deposit=3.6e-5).charge
    assert (charge.mean(), charge.std()) == pytest.approx((10_000, 80), rel=0.04)


def test_merged_crossings_add_their_charge():
    deposit = np.array([1, 2, 4, 8]) * 3.6e-6
    merged = sensor.simulate(RAW, "pion", 1.0, deposit=deposit, offsets=[0, 3, 3, 4])
    np.testing.assert_allclose(merged.charge, [7000, 0, 8000], rtol=1e-5)
    assert np.isnan(merged.x[1])


def test_time_slices_rise_to_the_final_charge_within_the_drift_time():
    arguments = {"momentum": np.ones(300), "cot_beta": 0.3, "field": 3.8}
    clusters = sensor.simulate("smart-pixel", "pion", slices=True, **arguments)
    movie = clusters.image(slices=True)
    assert movie.shape == (300, 20, 13, 21)
    assert (np.diff(movie, axis=1) >= 0).all()
    np.testing.assert_array_equal(
        movie[:, -1], sensor.simulate("smart-pixel", "pion", **arguments).image()
    )
    np.testing.assert_array_equal(movie.sum(axis=3), clusters.y_profile(slices=True))
    share = movie.sum(axis=(0, 2, 3)) / movie[:, -1].sum()
    assert share[2] == pytest.approx(0.45, abs=0.07)  # PixelAV's takes 1.4 ns, at a steady rate
    assert share[7] == 1


def test_clusters_do_not_depend_on_how_a_sample_is_split():
    p = np.linspace(0.2, 3, 200)
    whole = sensor.simulate("odd-pixel", "kaon", p, seed=5).charge
    np.testing.assert_array_equal(
        whole[120:], sensor.simulate("odd-pixel", 321, p[120:], seed=5, first=120).charge
    )
    assert (whole != sensor.simulate("odd-pixel", "kaon", p, seed=6).charge).mean() > 0.9


@given(
    momentum=st.floats(1e-6, 1e7),
    mass=st.floats(5e-4, 1e4),
    alpha=st.floats(-1e6, 1e6),
    beta=st.floats(-1e6, 1e6),
    deposit=st.none() | st.floats(0, 100),
)
def test_any_crossing_gives_a_consistent_cluster(momentum, mass, alpha, beta, deposit):
    slopes = {"cot_alpha": alpha, "cot_beta": beta}
    clusters = sensor.simulate(
        "smart-pixel", None, [momentum] * 3, mass=mass, deposit=deposit, fatras=True, **slopes
    )
    assert ((clusters.pixel_charge >= 400) & (clusters.pixel_charge <= 1023 * 40)).all()
    assert clusters.pixel_charge.sum() == pytest.approx(clusters.charge.sum(), rel=1e-4)


def test_digitising_foreign_charges():
    raw = np.zeros((2000, 2, 1, 3))
    raw[:, :, 0, 1:] = [5000, 1e6]
    read = sensor.SMART_PIXEL.digitise(raw)
    assert not read[..., 0].any()
    assert read[..., 1].std() == pytest.approx(80, rel=0.06)
    assert (read[..., 2] == sensor.SMART_PIXEL.saturation).all()
    np.testing.assert_array_equal(read[:, 0], read[:, 1])


def test_no_crossings_give_no_clusters():
    assert sensor.simulate("smart-pixel", "pion", []).image().shape == (0, 13, 21)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"momentum": -1.0}, "momentum must be between .* got -1"),
        ({"cot_alpha": [0, np.nan, 0]}, "cot_alpha must be between .* got nan"),
        ({"cot_beta": [0, 0]}, "cot_beta must have length 3"),
        ({"species": "photon"}, "species must be .* got 'photon'"),
        ({"species": 2112}, "charged particle"),
        ({"mass": 1.0}, "either a species or"),
        ({"slices": True}, "odd-pixel has none"),
        ({"offsets": [0, 5]}, "offsets must rise"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_crossings_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        sensor.simulate("odd-pixel", **{"species": "pion", "momentum": np.ones(3)} | arguments)


def test_a_sensor_from_a_file(tmp_path):
    path = tmp_path / "thick.json"
    path.write_text(json.dumps({"Thickness": 0.3}), encoding="utf-8-sig")
    assert sensor.get(path) == sensor.Sensor("thick", thickness=0.3)
    assert sensor.ODD_PIXEL.differences(sensor.get(path)) == ["thickness 0.3 instead of 0.125"]
    for text, message in [
        ('{"thickness": 300}', "between 0.01 and 2 mm"),
        ('{"depth": 1}', "no setting 'depth'"),
        ("[]", "must hold"),
        ('{"thickness": 1, "bias": 10}', "bias must be at least"),
    ]:
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            sensor.get(path)
