import csv
import io

import numpy as np
import pytest
from scipy.signal import resample

from unhelix.cli import main
from unhelix.radio import Site, Trigger, band, generator
from unhelix.radio.measured import Recording
from unhelix.radio.scanning import Hit, Scan, scan
from unhelix.radio.streams import merged

SITE = Site("urban")


def noise(milliseconds, seed):
    return SITE.recording(int(250_000 * milliseconds), np.random.default_rng(seed))


@pytest.mark.parametrize("reference", ["itself", "recorded", "generated"])
def test_false_triggers_come_at_the_chosen_rate(reference):
    recorded = [Recording.from_array(noise(10, 2))]
    background = {"itself": None, "recorded": recorded, "generated": SITE}[reference]
    found = scan(Trigger.load(), [Recording.from_array(noise(10, 1))], 20_000, background)
    # The lines fade, so the rate in 10 ms scatters by more than a count does.
    assert len(found.hits) == pytest.approx(200, abs=10 if reference == "itself" else 90)


def test_pulses_are_found_once_each_wherever_the_windows_fall(tmp_path):
    stream = noise(1, 3)
    pulse = band.waveform(generator.pulse_spectra(np.array(1.0)) * band.delay(np.array(64.0))).real
    places = 1000 + (20 * 96 + 1) * np.arange(96)
    for place in places:
        stream[place - 64 : place + 64] += 3.5 * pulse
    np.save(tmp_path / "run.npy", band.digitise(12 * stream))
    options = ["--rate", "250", "--false-rate", "3000", "--preset", "urban"]
    out = tmp_path / "hits.csv"
    assert main(["radio", "scan", str(tmp_path / "run.npy"), *options, "--out", str(out)]) == 0
    times = np.loadtxt(out, delimiter=",", skiprows=1, usecols=2)
    matches = np.sum(np.abs(times - 4 * places[:, None]) <= 8, axis=1)
    assert matches.max() == 1
    assert matches.mean() > 0.95
    assert len(times) < len(places) + 12


def pulse_at(stream, places, height):
    pulse = band.waveform(generator.pulse_spectra(np.array(1.0)) * band.delay(np.array(64.0))).real
    for place in places:
        stream[..., place - 64 : place + 64] += np.multiply.outer(height, pulse)
    return stream


def found_among(hits, places):
    times = np.array([hit.time_ns for hit in hits])
    return np.mean(np.abs(times - 4 * places[:, None]).min(axis=1) <= 8)


def test_a_pulse_does_not_blind_the_next(trigger):
    first = 1000 + 2001 * np.arange(100)
    stream = pulse_at(pulse_at(noise(1, 5), first, 4), first + 100, 3)
    hits = scan(trigger, [Recording.from_array(stream)], 5000, SITE).hits
    assert found_among(hits, np.append(first, first + 100)) > 0.97


@pytest.mark.parametrize("height", [10, 40])
def test_a_bright_pulse_triggers_once(trigger, height):
    places = 1000 + 2001 * np.arange(100)
    recording = Recording.from_array(pulse_at(noise(1, 5), places, height), noise_rms=1)
    hits = scan(trigger, [recording], 2000, SITE).hits
    assert found_among(hits, places) == 1
    assert len(hits) < 112


def test_scan_gives_the_very_scores_of_the_adcs_counts(trigger):
    counts = band.digitise(17.3 * noise(1, 6)) + 2048
    found = scan(trigger, [Recording.from_array(counts, noise_rms=17.3)], 50_000)
    peaks = merged(trigger.stream_scores(counts, 17.3), 8)
    assert [hit.score for hit in found.hits] == peaks[peaks > found.threshold].tolist()
    assert len(found.hits) > 40
    with pytest.raises(ValueError, match="noise_rms must be the background's RMS"):
        Recording.from_array(counts, noise_rms=5)


def test_merging_keeps_the_first_highest_score_within_its_reach():
    scores = np.random.default_rng(0).integers(0, 9, 500).astype(np.float32)
    expected = [
        i for i in range(500) if max(i - 8, 0) + scores[max(i - 8, 0) : i + 9].argmax() == i
    ]
    assert np.flatnonzero(merged(scores, 8) > -np.inf).tolist() == expected


@pytest.mark.parametrize("layout", ["nested", "flat"])
def test_two_polarisations_find_what_each_alone_misses(tmp_path, capsys, layout):
    places = 1000 + 4001 * np.arange(240)
    arms = pulse_at(np.stack([noise(4, 7), 5 * noise(4, 8)]), places, np.array([0.7, -3.5]))
    np.savez(tmp_path / "a.npz", traces=arms[None] if layout == "nested" else arms, rate=250)

    def kept(*options):
        command = ["radio", "scan", str(tmp_path / "a.npz"), "--preset", "urban", *options]
        assert main([*command, "--out", str(tmp_path / "a.csv"), "--overwrite"]) == 0
        times = np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1, usecols=2)
        share = np.mean(np.abs(times - 4 * places[:, None]).min(axis=1) <= 8)
        return share, len(times) - share * len(places)

    both, false = kept("--false-rate", "20000", *["--polarisations", "2"] * (layout == "flat"))
    assert "2 polarisations were combined" in capsys.readouterr().out
    assert false == pytest.approx(80, abs=45)
    assert both > kept("--false-rate", "10000", "--polarisations", "1")[0] + 0.1


def test_a_background_of_another_layout_is_refused(trigger):
    arms = np.stack([noise(1, 7), noise(1, 8)])
    with pytest.raises(
        ValueError, match="2 polarisations for each antenna and the background has 1"
    ):
        scan(trigger, [Recording.from_array(arms[None])], 50_000, [Recording.from_array(arms)])


@pytest.mark.parametrize(
    "name",
    ["=1+1.npz", "+1.npz", "-1.npz", "@a.npz", "\t=1.npz", " =1.npz", "a;=1.npz", "a\r=1.npz"],
)
def test_no_file_name_becomes_a_formula(name):
    text = Scan([Hit(name, 0, 4.0, 1.5)], 1, 1, "", 1, 1, 0, 0).to_csv()
    _, (cell, *numbers) = csv.reader(io.StringIO(text, newline=""))
    assert (cell.removeprefix("./"), numbers) == (name, ["0", "4.0", "1.5"])
    for separator in ",;\t":
        cells = [
            x for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator) for x in row
        ]
        assert not any(x.strip().startswith(tuple("=+-@")) for x in cells)


def test_a_rate_that_the_background_cannot_show_is_refused(tmp_path, capsys):
    assert main(["radio", "simulate", "--recording", "0.5", "--out", str(tmp_path)]) == 0
    options = ["--false-rate", "10", "--out", str(tmp_path / "hits.csv")]
    assert main(["radio", "scan", str(tmp_path / "recording.npz"), *options]) == 1
    assert "10 Hz needs 1 s of background" in capsys.readouterr().err
    assert not (tmp_path / "hits.csv").exists()


def test_short_records_are_scanned_but_for_their_ends_and_the_rest_is_reported():
    records = noise(1, 4)[: 900 * 256].reshape(900, 256)
    pulse = band.waveform(generator.pulse_spectra(np.array(1.0)) * band.delay(np.array(24.0))).real
    records[:20, :128] += 4 * pulse
    records[800:] = 0
    recording = Recording.from_array(resample(records, 512, axis=1), 500)
    found = scan(Trigger.load(), [recording], 50_000)
    assert sum(hit.record < 20 and abs(hit.time_ns - 96) <= 8 for hit in found.hits) >= 19
    assert found.unscanned == pytest.approx(1 - 800 / 900 * 224 / 256)
    assert "22.22% of the recording was not scanned" in str(found)


def test_a_recording_with_other_lines_is_refused():
    stream = Site(lines=(42, 65)).recording(250_000, np.random.default_rng(0))
    with pytest.raises(ValueError, match="unhelix radio train"):
        scan(Trigger.load(), [Recording.from_array(stream)], 50_000)
