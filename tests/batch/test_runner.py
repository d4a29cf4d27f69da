import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from full_disk import room_for
from toy_job import SharingToyJob, ToyJob
from unhelix import batch
from unhelix.batch.cluster import connect
from unhelix.batch.runner import split

EXPECTED = [np.random.default_rng([1, event]).integers(1000) for event in range(20)]


@pytest.fixture
def job(tmp_path):
    (tmp_path / "log").touch()
    return ToyJob(tmp_path / "log")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def events_done(job):
    return sorted(int(note) for note in job.notes() if note.isdigit())


def interrupt(job, out):
    with pytest.raises(ValueError, match="event 13 is bad") as caught:
        batch.run(replace(job, failure="error"), out)
    assert "12 events are kept" in caught.value.__notes__[0]


@given(st.integers(0, 50), st.integers(0, 50), st.integers(1, 12), st.integers(1, 5))
def test_ranges_cover_each_event_once(first, second, most, workers):
    ranges = list(split([range(first), range(60, 60 + second)], most, workers))
    assert [event for each in ranges for event in each] == [*range(first), *range(60, 60 + second)]
    assert all(0 < len(each) <= most for each in ranges)


def test_a_result_is_replaced_only_when_asked(job, out):
    assert batch.run(job, out) == EXPECTED
    assert names(out) == ["values.txt"]
    with pytest.raises(FileExistsError, match="already exists"):
        batch.run(job, out, resume=True)
    assert batch.run(replace(job, seed=2), out, overwrite=True) != EXPECTED


def test_a_killed_run_resumes_without_redoing_or_importing_dask(job, out):
    script = (
        "import pathlib, sys, toy_job, unhelix.batch; assert 'distributed' not in sys.modules;"
        "unhelix.batch.run(toy_job.ToyJob(pathlib.Path(sys.argv[1]), 1, 'kill'), sys.argv[2])"
    )
    path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    killed = subprocess.run([sys.executable, "-c", script, job.log, out], env=os.environ | path)
    assert killed.returncode == -9
    assert names(out) == ["values.txt.ranges"]
    assert batch.run(job, out, resume=True) == EXPECTED
    assert events_done(job) == list(range(20))
    assert names(out) == ["values.txt"]


def test_kept_ranges_are_neither_dropped_unasked_nor_mixed_with_other_settings(job, out):
    interrupt(job, out)
    with pytest.raises(FileExistsError, match="--resume"):
        batch.run(job, out)
    with pytest.raises(ValueError, match="settings seed was 1 and is now 2"):
        batch.run(replace(job, seed=2), out, resume=True)
    with pytest.raises(ValueError, match="events was 20 and is now 8"):
        batch.run(replace(job, n_events=8), out, resume=True)
    assert batch.run(replace(job, seed=2), out, overwrite=True)[:12] != EXPECTED[:12]


def test_a_changed_input_file_is_noticed(job, out, tmp_path):
    (tmp_path / "hits.csv").write_text("1")
    interrupt(job, out)
    (tmp_path / "hits.csv").write_text("12")
    with pytest.raises(ValueError, match="inputs 1 size was 1 and is now 2"):
        batch.run(job, out, resume=True)


@pytest.mark.parametrize("damage", [slice(100, None), slice(0, 64), slice(190, 200)])
def test_a_damaged_range_is_redone(job, out, damage):
    interrupt(job, out)
    path = sorted(out.glob("*/*.npz"))[1]
    content = bytearray(path.read_bytes())
    content[damage] = b"?" * len(content[damage]) * (damage.stop is not None)
    path.write_bytes(content)
    assert batch.run(job, out, resume=True) == EXPECTED
    assert events_done(job) == sorted([*range(20), 4, 5, 6, 7])


def during_event_16(monkeypatch, action):
    process = ToyJob.process

    def interposed(self, events, tick):
        if 16 in events:
            action()
        return process(self, events, tick)

    monkeypatch.setattr(ToyJob, "process", interposed)


def test_a_range_that_vanishes_stops_the_merge(job, out, monkeypatch):
    with monkeypatch.context() as patch:
        during_event_16(patch, lambda: next(out.glob("*/*4-*8.npz")).unlink())
        with pytest.raises(ValueError, match="events 4 to 7 must be redone"):
            batch.run(job, out)
    assert names(out) == ["values.txt.ranges"]
    assert batch.run(job, out, resume=True) == EXPECTED


def test_a_second_command_on_the_same_output_is_refused(job, out, monkeypatch):
    def intrude():
        with pytest.raises(FileExistsError, match="another command is writing"):
            batch.run(replace(job, seed=2), out, overwrite=True)

    during_event_16(monkeypatch, intrude)
    assert batch.run(job, out) == EXPECTED


def test_a_long_job_starts_without_listing_its_ranges(job, out):
    with pytest.raises(ValueError, match="event 13 is bad"):
        batch.run(replace(job, failure="error", n_events=10**12), out)


@pytest.mark.parametrize("room", [200, 10_000], ids=["for a range", "for the output"])
def test_a_full_disk_loses_nothing(job, out, room):
    interrupt(job, out)
    with pytest.raises(OSError, match="too large"), room_for(room):
        batch.run(job, out, resume=True)
    assert names(out) == ["values.txt.ranges"]
    assert {Path(name).suffix for name in names(out / "values.txt.ranges")} == {".json", ".npz"}
    assert batch.run(job, out, resume=True) == EXPECTED
    assert events_done(job)[:12] == list(range(12))


def test_a_run_that_fails_at_once_leaves_nothing(job, out):
    with pytest.raises(OSError, match="too large"), room_for(200):
        batch.run(job, out)
    assert not out.exists()


def test_local_workers_keep_to_loopback_and_make_up_for_a_lost_one(job, out):
    with connect(2, None, None) as client:
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [each for process in processes for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        assert all(
            address.startswith("tls:") for address in (client.scheduler.address, *client.nthreads())
        )
        assert batch.run(replace(job, failure="kill"), out, client=client) == EXPECTED
    assert "failed" in job.notes()
    assert job.notes().count("built") <= 3


def test_workers_make_each_share_once_and_a_replacement_gets_them_too(job, out):
    expected = [value + (event % 10) ** 2 for event, value in enumerate(EXPECTED)]
    with connect(2, None, None) as client:
        assert batch.run(SharingToyJob(job.log), out, client=client) == expected
        made = sorted(note for note in job.notes() if note.startswith("made"))
        assert made == [f"made-{digit}" for digit in range(10)]
        assert job.notes().count("took") == 10 * job.notes().count("built")
        losing = SharingToyJob(job.log, failure="kill")
        assert batch.run(losing, out, client=client, overwrite=True) == expected
    assert "failed" in job.notes()


def test_a_users_cluster_serves_by_client_or_address_and_stays_up(job, out):
    from distributed import Client, LocalCluster

    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": quiet}
    with LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster:
        with Client(cluster) as client:
            with pytest.raises(ValueError, match="event 13 is bad"):
                batch.run(replace(job, failure="error"), out, client=client)
            assert job.notes().count("built") == 1
            assert batch.run(job, out, client=client, resume=True) == EXPECTED
        address = cluster.scheduler_address
        assert batch.run(job, out, scheduler=address, overwrite=True) == EXPECTED


@pytest.mark.parametrize(
    ("options", "message"),
    [({"workers": 0}, "workers must be"), ({"workers": 2, "client": object()}, "one of workers")],
)
def test_a_bad_choice_of_cluster_is_named(job, out, options, message):
    with pytest.raises(ValueError, match=message):
        batch.run(job, out, **options)
