import tarfile

import awkward as ak
import numpy as np
import pytest
import uproot
from scipy.signal import resample

from unhelix.cli import main
from unhelix.radio import Sample, Site, band
from unhelix.radio.datasets import disjoint_samples
from unhelix.radio.files import read_pulses, read_recordings
from unhelix.radio.measured import MeasuredNoise, Recording


def coreas_text(width=1.0, height=1e-8):
    time = np.arange(500) * 0.2
    field = height / (1 + ((time - 50) / width) ** 2)
    return "".join(
        f"{2e-7 + t * 1e-9:.12e}\t{0.1 * e:.6e}\t{e:.6e}\t0\n"
        for t, e in zip(time, field, strict=True)
    )


def write_shower(folder, width):
    folder.mkdir(parents=True)
    for name, height in {"near": 1e-8, "far": 1e-9, "numerical": 1e-12}.items():
        (folder / f"raw_{name}.dat").write_text(coreas_text(width, height))


@pytest.mark.parametrize("rate", [180, 250, 500, 1024, 2000])
def test_resampling_keeps_the_band_and_its_timing_and_drops_the_rest(rate):
    time = np.arange(300 * rate) / rate  # microseconds: longer than one stretch
    wave = np.sin(2 * np.pi * 51.3 * time) + 3 * np.sin(2 * np.pi * 88 * time) + 700
    found = Recording.from_array(wave, rate)
    time = (found.start + np.arange(found.records.shape[1])) / 250
    error = np.abs(found.records[0] - np.sqrt(2) * np.sin(2 * np.pi * 51.3 * time))
    assert error[300:-300].max() < 2e-3
    assert error.max() < 0.05


def test_traces_that_are_already_filtered_are_only_scaled():
    traces = Site("quiet").steady(300, np.random.default_rng(0))
    assert np.abs(Recording.from_array(40 * traces).records - traces).max() < 0.15


def test_numpy_and_root_files_give_the_same_records(tmp_path):
    counts = np.random.default_rng(0).integers(-50, 50, (4, 2, 1500), np.int16)
    counts[1, 0] = 0
    np.save(tmp_path / "a.npy", counts)
    np.savez(tmp_path / "a.npz", Noise=counts, Rate=500)
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mktree("t", {"Trace": ak.from_regular(counts.reshape(8, -1)), "rate": np.full(8, 500)})
    (expected,) = read_recordings(tmp_path / "a.npy", rate=500)
    assert expected.numbers.tolist() == [0, 1, 3, 4, 5, 6, 7]
    for name in ("a.npz", "a.root"):
        assert np.array_equal(read_recordings(tmp_path / name)[0].records, expected.records)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"traces": np.arange(900)}, {}, "lacks a sampling rate"),
        ({"traces": np.arange(900), "rate": 500}, {"rate": 250}, "500 MHz, not the 250"),
        ({"traces": np.arange(900), "rate": 5e8}, {}, "rate must be between"),
        ({"traces": np.ones((900, 3))}, {"rate": 250}, r"last axis, got shape \(900, 3\)"),
        ({"traces": np.full(900, np.nan)}, {"rate": 250}, "not finite"),
        ({"traces": np.zeros(900)}, {"rate": 250}, "flat"),
        ({"x": np.arange(900), "y": np.arange(900)}, {"rate": 250}, "the file has x, y"),
    ],
)
def test_doubtful_recordings_are_refused(tmp_path, arrays, options, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=f"a.npz: .*{message}"):
        read_recordings(tmp_path / "a.npz", **options)


def test_coreas_pulse_keeps_its_spectrum_and_numerical_noise_is_dropped(tmp_path):
    write_shower(tmp_path / "SIM1_coreas", width=2.0)
    pulses = read_pulses(tmp_path)
    assert len(pulses.spectra) == 2
    low, high = np.searchsorted(band.FREQUENCIES, [35, 75])
    slope = np.log(np.abs(pulses.spectra[0, low] / pulses.spectra[0, high]))
    span = band.FREQUENCIES[high] - band.FREQUENCIES[low]
    assert slope == pytest.approx(2 * np.pi * 2e-3 * span, rel=0.02)
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "SIM1_coreas", "SIM1_coreas")
    assert np.array_equal(read_pulses(tmp_path / "all.tar.gz").spectra, pulses.spectra)


@pytest.mark.parametrize("separator", [",", ";", "  "])
def test_coreas_text_may_be_saved_otherwise(tmp_path, separator):
    (tmp_path / "a.dat").write_text(coreas_text())
    text = "\ufeffShower 7\n\nt\tEx\tEy\tEz\n" + coreas_text() + "\n\n"
    (tmp_path / "b.csv").write_text(text.replace("\t", separator), "utf-8", newline="\r\n")
    assert np.array_equal(*(read_pulses(tmp_path / x).spectra for x in ("a.dat", "b.csv")))


def test_sets_share_no_shower_and_no_noise(tmp_path):
    for i in range(5):
        write_shower(tmp_path / f"SIM{i}_coreas", width=1 + i)
    # Each set's stretch of the recording is marked by a line of its own.
    time = np.arange(20_000)
    marks = np.select([time < 10_000, time < 13_000], [40, 55], 70)
    noise = [Recording.from_array(np.sin(2 * np.pi * marks * time / 250))]
    counts = {"train": 200, "validation": 200, "test": 200}
    samples = list(disjoint_samples(noise, read_pulses(tmp_path), counts))
    assert sorted(x for sample in samples for x in set(sample.shower)) == [0, 1, 2, 3, 4]
    for sample, mark in zip(samples, (40, 55, 70), strict=True):
        peaks = np.abs(np.fft.rfft(sample.background)).argmax(axis=1) * 250 / 128
        assert np.all(np.abs(peaks - mark) < 2)
    assert len(samples[2].background) == 7000 // 128


@pytest.mark.parametrize("train", [0, 200])
def test_the_matched_filter_is_whitened_on_other_noise_than_it_is_tested_on(train):
    time = np.arange(20_000)
    noise = [Recording.from_array(np.sin(2 * np.pi * np.where(time < 7000, 40, 70) * time / 250))]
    *_, test = disjoint_samples(noise, None, {"test": 200, "train": train})
    early = np.exp(2j * np.pi * 40 / 250 * np.arange(128))
    assert np.mean(np.abs(test.background @ early) ** 2) < 0.01 * abs(
        early.conj() @ test.covariance @ early
    )


def test_scarce_noise_is_varied_for_training_and_keeps_its_spectrum():
    stream = Site(transients=False).recording(2000, np.random.default_rng(0))
    noise, rng = MeasuredNoise([Recording.from_array(stream)]), np.random.default_rng(1)
    plain, varied = noise.steady(8000, rng), noise.varied(8000, rng, 128)
    assert len(set(np.abs(plain[:, 0]))) < 2000 < 6000 < len(set(np.abs(varied[:, 0])))
    assert np.allclose(np.cov(plain.T), np.cov(varied.T), atol=0.1)


def test_command_needs_a_shower_for_each_set(tmp_path, capsys):
    write_shower(tmp_path / "SIM1_coreas", width=2.0)
    command = ["radio", "simulate", "--pulses", str(tmp_path), "--out", str(tmp_path / "sets")]
    assert main(command) == 1
    assert "need at least 3 showers, got 1" in capsys.readouterr().err
    assert main([*command, "--train", "0", "--validation", "0", "--test", "40"]) == 0
    assert Sample.load(tmp_path / "sets/test.npz").signal.shape == (40, 128)


@pytest.mark.parametrize("length", [256, 1024, 100_000])
def test_a_recording_with_no_power_in_the_band_is_refused(length):
    wave = np.rint(500 * np.sin(2 * np.pi * 120.7 / 500 * np.arange(4 * length)))
    with pytest.raises(ValueError, match="no record has noise between 30 and 80 MHz"):
        Recording.from_array(wave.reshape(4, -1), 500)


def test_empty_channels_are_dropped_and_not_scaled_up():
    rng = np.random.default_rng(0)
    counts = rng.normal(0, 20, (5, 4, 2048))
    counts[:, 1] *= 1e-6
    counts[:, 2] = rng.random((5, 2048)) < 0.01  # an unconnected input, with a rare count
    counts[:, 3] *= 0.3
    found = Recording.from_array(counts, 500)
    assert (set(found.numbers % 4), found.empty) == ({0, 3}, 10)


def test_empty_polarisations_and_waves_outside_the_band_are_no_pulses(tmp_path):
    time = np.arange(1000) - 400.0
    fields = np.random.default_rng(0).normal(0, 1e-4, (4, 3, 1000))
    fields[:, 1] += 1 / (1 + (time / 2) ** 2)
    fields[3] *= 1e-3  # a faint pulse is still one
    fields[0, 2] = np.exp(-((time / 30) ** 2)) * np.cos(2 * np.pi * 0.2 * time)
    np.savez(tmp_path / "a.npz", traces=fields, rate=1000)
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mktree("t", {"traces": fields, "rate": np.full(4, 1000)})
    assert [len(read_pulses(tmp_path / x).spectra) for x in ("a.npz", "a.root")] == [4, 4]
    np.save(tmp_path / "b.npy", fields[0, 2])
    with pytest.raises(ValueError, match="no pulse has any power"):
        read_pulses(tmp_path / "b.npy", rate=1000)


def test_short_records_are_filtered_to_their_ends_as_if_they_went_on():
    stream = resample(Site().recording(2**15, np.random.default_rng(0)), 2**16)
    stream += 10 * np.sin(2 * np.pi * 98.3 / 500 * np.arange(len(stream)))
    short = Recording.from_array(stream.reshape(-1, 512), 500).records
    whole = Recording.from_array(stream, 500).records.reshape(short.shape)
    assert np.std(short - whole, axis=0)[8:-8].max() < 0.04


def test_sets_and_recordings_are_stamped_and_no_input_is_replaced(tmp_path):
    options = ["radio", "simulate", "--out", str(tmp_path), "--overwrite"]
    assert main([*options, "--recording", "0.1"]) == 0
    assert np.load(tmp_path / "recording.npz")["kind"] == "radio recording"
    options += ["--train", "0", "--validation", "0", "--test", "20", "--background"]
    assert main([*options, str(tmp_path / "recording.npz")]) == 0
    assert np.load(tmp_path / "test.npz")["kind"] == "radio sample"
    noise = (tmp_path / "recording.npz").rename(tmp_path / "train.npz")
    assert main([*options, str(noise)]) == 1
    assert noise.is_file()
