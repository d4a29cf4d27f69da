import pytest

from unhelix.acts.settings import ChainSettings
from unhelix.cli import main
from unhelix.studies.run import resources
from unhelix.studies.run.resources import range_size, spread

USUAL, GUN = ChainSettings(), ChainSettings(source="gun")


@pytest.mark.parametrize(
    ("settings", "events", "cores", "megabytes", "expected"),
    [
        (USUAL, 10, 2, 1e5, (None, 2)),
        (USUAL, 10, 64, 1e6, (None, 4)),
        (GUN, 100, 64, 1e6, (None, 4)),
        (USUAL, 100, 2, 1e5, (2, 1)),
        (USUAL, 10_000, 64, 1e6, (64, 1)),
        (GUN, 100_000, 64, 1e6, (64, 1)),
        (USUAL, 10_000, 1, 1e6, (None, 1)),
        (USUAL, 10_000, 64, 8000, (8, 1)),
        (USUAL, 10_000, 64, 1500, (None, 3)),
        (USUAL, 10_000, 64, 300, (None, 1)),
    ],
)
def test_long_runs_take_every_core_that_memory_allows(settings, events, cores, megabytes, expected):
    assert spread(settings, events, cores, megabytes) == expected


def test_only_long_runs_of_light_events_have_long_ranges():
    assert (
        range_size(GUN, 1000) == 10 <= range_size(USUAL, 10**6) < 20 < 200 < range_size(GUN, 10**6)
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], (6, 1)), (["--threads=3"], (None, 3)), (["--workers=2"], (2, 1))],
)
def test_the_command_chooses_only_if_the_user_has_not(monkeypatch, tmp_path, options, expected):
    def run(job, _, workers, **__):
        raise SystemExit((workers, job.settings.threads))

    monkeypatch.setattr(resources, "usable_cores", lambda: 6)
    monkeypatch.setattr(resources, "usable_megabytes", lambda: 1e5)
    monkeypatch.setattr("unhelix.batch.run", run)
    with pytest.raises(SystemExit) as chosen:
        main(["run", "--events=500", *options, "--out", str(tmp_path)])
    assert chosen.value.code == expected
