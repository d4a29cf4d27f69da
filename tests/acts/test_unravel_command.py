import json

import uproot

from unhelix.cli import main


def test_the_papers_bins_hold_tracks_only_without_material(tmp_path):
    options = ["--events", "2", "--pileup", "0", "--tracks", "50", "--references", "40"]
    assert main(["unravel", *options, "--out", str(tmp_path)]) == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    for each in summary["bootstrap"]:
        sensitivity = each["sensitivity"]["all"][0]
        assert sensitivity < 0.6 if each["material"] else sensitivity > 0.9
    assert summary["seeder_purity"]["|eta| > 0.1"]["passed"] > 20
    with uproot.open(tmp_path / "trials.root") as file:
        assert file["trials"].num_entries >= 2 * 3 * 40
