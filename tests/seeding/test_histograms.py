import re

import numpy as np
import pytest

from ideal import track_points
from unhelix.helix import perigee
from unhelix.seeding.histograms import fill_tracking, tracking_summary
from unhelix.seeding.sections import event_section, timing_section, tracking_sections
from unhelix.validation import Histograms, Matching
from unhelix.validation.report import Section, write_report


@pytest.mark.parametrize("field", [2.0, -0.5, 0.0])
@pytest.mark.parametrize(("charge", "d0"), [(1, 120.0), (-1, 0.3), (1, -45.0)])
def test_a_particle_is_followed_back_to_its_perigee(field, charge, d0):
    track = {"pt": 0.7, "eta": -1.1, "phi": 3.0, "d0": d0, "z0": 33.0, "charge": charge}
    before, at, after = track_points(**track, field=field, arcs=[299.9, 300, 300.1]).T
    heading = np.arctan2(*(after - before)[1::-1])
    particle = track | {"phi": heading} | dict(zip(("vx", "vy", "vz"), at, strict=True))
    found = perigee({name: np.array([value]) for name, value in particle.items()}, field)
    for name in ("d0", "z0", "phi"):
        assert found[name][0] == pytest.approx(track[name], abs=1e-5)


@pytest.fixture(scope="module")
def histograms():
    """Of 8000 particles above 1 GeV, 7200 are found, 80 twice; there are 720 fakes."""
    rng, n = np.random.default_rng(0), 10_000
    particles = {name: np.zeros(n) for name in ("vx", "vy", "vz")} | {
        "pt": np.where(np.arange(n) < 8000, 2.0, 0.5),
        "eta": rng.uniform(-3, 3, n),
        "phi": np.full(n, np.pi),
        "charge": rng.choice([-1, 1], n),
    }
    rows = np.r_[:7200, :80, [-1] * 720]
    tracks = {name: particles[name][rows] for name in ("eta", "charge")} | {
        "pt": rng.normal(2, 0.02, 8000),
        "phi": np.angle(np.exp(1j * rng.normal(np.pi, 1e-3, 8000))),
        "d0": rng.normal(0.02, 0.05, 8000),
        "z0": rng.normal(0, 3.0, 8000),
        "sigma_d0": np.full(8000, 0.025),
        "sigma_z0": np.full(8000, 3.0),
    }
    tracks["charge"][100:172] *= -1
    histograms = Histograms()
    fill_tracking(histograms, tracks, particles, Matching.from_particles(rows, n), np.ones(n, bool))
    return histograms


def test_the_summary_recovers_what_went_in(histograms):
    summary = tracking_summary(histograms)
    assert [summary[n] for n in ("efficiency", "fake_rate", "duplicate_rate")] == [0.9, 0.09, 0.01]
    assert histograms.rate("efficiency_vs_pt").value == 0.72
    assert summary["wrong_charge"] == 0.01
    assert summary["bias"]["d0"] == pytest.approx(0.02, abs=0.002)
    for name, width in {"pt": 0.01, "phi": 1e-3, "d0": 0.05, "z0": 3.0}.items():
        assert summary["resolution"][name] == pytest.approx(width, rel=0.04)
    assert summary["pull_width"] == pytest.approx({"d0": 2, "z0": 1}, rel=0.04)


def test_the_report_needs_no_other_file_and_shows_text_as_text(histograms, tmp_path):
    track = {"pt": 1.0, "eta": 1.0, "phi": 0.3, "d0": 0.0, "z0": 0.0, "charge": 1}
    points = track_points(**track, field=2.0, arcs=np.linspace(30, 900, 9))
    tracks = {name: np.array([value]) for name, value in track.items()}
    sections = [
        Section("<b>", "<script>", table={"<i>": "<u>"}),
        *tracking_sections(histograms, displaced=True),
        timing_section({"seeding": 0.1}, 10),
        event_section(*points, np.array([0, 9]), np.arange(9), tracks, 2.0),
    ]
    write_report(tmp_path / "report.html", "<s>", sections)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not re.search("<(b|script|i|u|s)>", page)
    assert set(re.findall(r'(?:src|href)="(#|data:|.)', page)) == {"#", "data:"}
    assert page.count("<img") == sum(len(section.plots) for section in sections)
    for words in ("against production radius", "Before unraveling", "90.00%", "Pulls"):
        assert words in page
