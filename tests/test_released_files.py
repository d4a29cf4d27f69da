"""Files that earlier releases wrote open whole in every later one.

Each archive in released/ holds what the commit of its name wrote, in every format that is read
back. Both commits called themselves 0.1.0. The expected figures are those that they gave.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot

from toy_job import ToyJob
from unhelix import InputError, batch, cli, detectors, pid
from unhelix.io import HitFiles, read_table
from unhelix.pixelfilter import ClusterFilter
from unhelix.sensor import model as sensors
from unhelix.studies.compare import compare

FIRST, SECOND = "4ef1e5d", "31e7e2b"


@pytest.fixture(params=[FIRST, SECOND])
def release(request, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("released") / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return request.param


def only(name):
    return pytest.mark.parametrize("release", [name], indirect=True)


def stored(path):
    return json.loads(Path(path).read_text())


@only(FIRST)
def test_detector_file_gives_the_same_track_in_place_of_the_old_result(release):
    detector = detectors.from_file("detector.toml")
    assert (len(detector.layers), len(detector.material), detector.field) == (8, 9, 2)
    before = read_table("find/tracks.root", ["pt"])["pt"]
    line = "find hits.csv --detector detector.toml --quiet --no-report --overwrite --out "
    assert cli.main(f"{line} find/tracks.root".split()) == 0
    assert before == pytest.approx(read_table("find/tracks.root", ["pt"])["pt"], 0.01)
    assert [path.name for path in Path("find").glob("tracks*")] == ["tracks.root"]


@only(SECOND)
@pytest.mark.parametrize(
    ("name", "layers", "shells", "field"),
    [("odd", 48, 155, 2), ("trackml", 48, 49, 1.991996), ("mapped", 4, 0, 1.97)],
)
def test_detector_files_keep_their_layers_material_and_field(release, name, layers, shells, field):
    detector = detectors.from_file(f"{name}.toml")
    assert (len(detector.layers), len(detector.material)) == (layers, shells)
    assert detector.field_at(np.array([50.0]), np.array([300.0]))[0] == pytest.approx(field)


@only(SECOND)
def test_a_runs_hits_open_with_their_truth(release):
    files, table = HitFiles("run/hits.parquet"), pq.read_table("run/hits.parquet")
    x = table["x"].to_numpy()
    assert files.has_truth()
    np.testing.assert_array_equal(np.concatenate([event.x for event in files]), x[~np.isnan(x)])


def test_compare_reads_every_track_and_histogram(release):
    tracks = stored("find/tracks.summary.json")["tracks"]
    for other in Path("find").glob("other.*"):
        if "vertices" not in other.name:
            pair = compare("find/tracks.root", other).pairs["n_hits"]
            assert pair.a.counts.sum() == pair.b.counts.sum() == tracks
    assert "efficiency" in compare("find/tracks.root", "find/tracks.summary.json").pairs
    pairs = compare("run", "run").pairs
    assert {"track_pt", "residual_d0_vs_pt", "n_hits"} <= set(pairs)
    with uproot.open("run/histograms.root") as file:
        passed = file["efficiency_vs_eta_passed"].values(flow=True)
    np.testing.assert_array_equal(pairs["efficiency_vs_eta"].a.counts[0], passed)


def test_calibration_opens_whole_for_its_sensor(release):
    sensor = sensors.get("sensor.json" if release == FIRST else "odd-pixel")
    calibration = pid.Calibration.load("calibration.json", sensor=sensor)
    content = stored("calibration.json")["content"]
    for name in ("beta_gamma", "path", "scores", "quantiles"):
        np.testing.assert_allclose(getattr(calibration, name), content[name], rtol=1e-6)


@only(SECOND)
def test_fitted_likelihood_gives_the_same_probabilities(release):
    line = "pid score charges.parquet --likelihood pid/likelihood.json --out again"
    assert cli.main(line.split()) == 0
    before, now = (pq.read_table(f"{folder}/tracks.parquet") for folder in ("pid", "again"))
    for name in before.column_names:
        np.testing.assert_allclose(now[name], before[name], rtol=1e-3, atol=1e-3, err_msg=name)


def test_cluster_filter_gives_the_same_scores_and_cuts(release):
    profiles, model = np.zeros((2, 13)), ClusterFilter.load("filter.json")
    profiles[0, 5:8], profiles[1, 3:10] = 9000, 7000
    expected = {FIRST: [0.955618, 0.858563], SECOND: [0.964631, 0.957051]}[release]
    assert model.score(profiles, np.array([1.0, -3.0])) == pytest.approx(expected, abs=1e-4)
    assert model.thresholds.tolist() == stored("filter.json")["content"]["thresholds"]
    assert (model.device is None) == (release == FIRST)


def test_a_tuning_goes_on_from_its_study(release):
    before = stored("tuning/trials.json")
    line = "filter tune --clusters 1000 --support-vectors 8 --trials 3 --resume --out tuning"
    assert cli.main(line.split()) == 0
    *kept, _ = stored("tuning/trials.json")["trials"]
    assert kept == (before if release == FIRST else before["trials"])


@only(SECOND)
def test_an_exports_manifest_still_guards_an_edited_file(release):
    line = [
        "filter",
        "export",
        "--model",
        "design/model.json",
        "--vectors",
        "10",
        "--overwrite",
        "--out",
    ]
    assert cli.main([*line, "copy"]) == 0
    Path("design/README.md").write_text("edited")
    line[3] = "filter.json"
    assert cli.main([*line, "design"]) == 1
    Path("design/README.md").unlink()
    assert cli.main([*line, "design"]) == 0


def test_radio_trigger_gives_the_same_scores_on_its_sample(release):
    from unhelix.radio import Trigger
    from unhelix.radio.files import read_recordings
    from unhelix.radio.samples import Sample

    sample = Sample.load("radio/test.npz")
    scores = Trigger.load("trigger.json").score(sample.signal[:3], sample.noise_rms)
    # The first release did not take off a pedestal, which moves a score a little.
    expected = {FIRST: [4.688, 4.585, 3.727], SECOND: [5.354, 4.554, 4.443]}[release]
    assert scores == pytest.approx(expected, abs=0.05)
    assert len(read_recordings("radio/recording.npz")) == 1


def test_unfinished_ranges_name_their_release_and_stay_until_overwritten(release):
    job = ToyJob(Path("log"))
    with pytest.raises(InputError, match=r"begun by unhelix 0\.1\.0.*--overwrite"):
        batch.run(job, "unfinished", resume=True)
    assert len(list(Path("unfinished").rglob("*.npz"))) == 1
    assert len(batch.run(job, "unfinished", overwrite=True)) == job.n_events
