"""Files that release 0.1.0 wrote open in every later one.

The archive holds that release's output for a few hits, clusters and traces. Its pages are cut short
after their head. The expected scores are those that it gave.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from unhelix import cli, detectors, pid
from unhelix.io import read_table
from unhelix.pixelfilter import ClusterFilter
from unhelix.sensor import model as sensors


@pytest.fixture
def old(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("released") / "0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_detector_file_gives_the_same_track_in_place_of_the_old_result(old):
    detector = detectors.from_file("detector.toml")
    assert (len(detector.layers), len(detector.material), detector.field) == (8, 9, 2)
    before = [read_table(f"find/{name}", ["pt"])["pt"] for name in ("tracks.root", "other.parquet")]
    line = "find hits.csv --detector detector.toml --quiet --no-report --overwrite --out "
    assert cli.main(f"{line} find/tracks.root".split()) == 0
    assert (
        before[0] == before[1] == pytest.approx(read_table("find/tracks.root", ["pt"])["pt"], 0.01)
    )
    assert [path.name for path in old.glob("find/tracks*")] == ["tracks.root"]


def test_calibration_opens_whole_for_its_sensor(old):
    calibration = pid.Calibration.load("calibration.json", sensor=sensors.get("sensor.json"))
    stored = json.loads((old / "calibration.json").read_text())["content"]
    for name in ("beta_gamma", "path", "scores", "quantiles"):
        np.testing.assert_allclose(getattr(calibration, name), stored[name], rtol=1e-6)


def test_cluster_filter_gives_the_same_scores(old):
    profiles = np.zeros((2, 13))
    profiles[0, 5:8], profiles[1, 3:10] = 9000, 7000
    scores = ClusterFilter.load("filter.json").score(profiles, np.array([1.0, -3.0]))
    assert scores == pytest.approx([0.955618, 0.858563], abs=1e-4)


def test_radio_trigger_gives_the_same_scores_on_its_sample(old):
    from unhelix.radio import Trigger
    from unhelix.radio.samples import Sample

    sample = Sample.load("radio/test.npz")
    scores = Trigger.load("trigger.json").score(sample.signal[:3], sample.noise_rms)
    # That release did not take off a pedestal, which moves a score a little.
    assert scores == pytest.approx([4.688, 4.585, 3.727], abs=0.05)
