import pytest

from unhelix import machine


@pytest.mark.parametrize(("stated", "cores"), [("3", 3), ("99", 8), ("0", 1), ("2(x4)", 8)])
def test_a_batch_system_can_lower_the_cores(monkeypatch, stated, cores):
    for name in machine.GRANTED_CORES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("dask.system.cpu_count", lambda: 8)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", stated)
    assert machine.usable_cores() == cores


def test_the_limit_of_an_enclosing_control_group_holds(monkeypatch, tmp_path):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text(f"{50 * 2**20}\n")
    (tmp_path / "own").write_text("3:cpu,cpuacct:/other\n0::/job/step\n")
    monkeypatch.setattr(machine, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "MEMORY_LIMITS", {"": (tmp_path, "memory.max")})
    assert machine.usable_megabytes() == 50
