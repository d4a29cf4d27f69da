"""The share of the machine that this process may use."""

import os
from contextlib import suppress
from pathlib import Path

#: Where Slurm, HTCondor, Grid Engine and LSF state the cores that they granted. Not every site
#: also enforces that.
GRANTED_CORES = ("SLURM_CPUS_PER_TASK", "PYTHON_CPU_COUNT", "NSLOTS", "LSB_DJOB_NUMPROC")
#: By the controller that /proc/self/cgroup names: the root of the control groups of that version,
#: and the file with a group's limit on memory.
MEMORY_LIMITS = {
    "": ("/sys/fs/cgroup", "memory.max"),
    "memory": ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
}
OWN_GROUPS = Path("/proc/self/cgroup")


def usable_cores() -> int:
    """The fewest that affinity, a container's quota and a batch system allow."""
    from dask.system import cpu_count

    stated = (os.environ.get(name, "") for name in GRANTED_CORES)
    return max(min([cpu_count(), *(int(each) for each in stated if each.isdecimal())]), 1)


def usable_megabytes() -> float:
    """The memory that is available now, within the limit of any container or batch job."""
    import psutil

    limits = [psutil.virtual_memory().available]
    # Dask reads only the root group's limit, and so misses that of a batch job.
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in MEMORY_LIMITS:
            root, name = MEMORY_LIMITS[controller]
            for folder in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):  # no such group here, or "max"
                    limits.append(int(Path(f"{root}{folder}", name).read_text()))
    return min(limits) / 2**20
