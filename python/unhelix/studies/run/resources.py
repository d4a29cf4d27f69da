"""How a run is spread over a machine. Nothing here changes its result."""

from typing import NamedTuple

from unhelix.acts.settings import ChainSettings
from unhelix.machine import usable_cores, usable_megabytes

#: Charged particles of an inelastic collision, and of a typical hard process.
PILEUP_PARTICLES, HARD_PARTICLES = 38, 100
#: CPU seconds of an event without particles, and of each particle in it.
EVENT_SECONDS, PARTICLE_SECONDS = 0.03, 2e-4
#: Memory of a process that has built the detector, and of each particle of an event in work.
#: Both are a third above what is measured, since running out costs more than an idle core.
PROCESS_MEGABYTES, PARTICLE_MEGABYTES = 550, 0.04
#: CPU seconds that a worker spends on starting and on building the detector.
WORKER_START = 6.0
#: The share of an event that threads cannot overlap, since Pythia and Python hold the GIL.
SERIAL_SHARE = 0.4
#: With that share, further threads would gain little.
MOST_THREADS = 4
#: The least events in a range for each thread, and the seconds of work that a long run puts in it.
RANGE_EVENTS, RANGE_SECONDS = 10, 20.0
#: A run that is longer than this many of the shortest ranges makes them longer.
RANGES = 100


class Spread(NamedTuple):
    workers: int | None  #: local worker processes, or None to work in this process
    threads: int


def _particles(settings: ChainSettings) -> float:
    """Roughly how many an event has. A noise hit costs as much as a real one."""
    hard = {"ttbar": HARD_PARTICLES, "gun": settings.gun_particles, "none": 0}[settings.source]
    long_lived = {"none": 0, "muons": 1, "decays": 2}[settings.llp_kind] * settings.llp_count
    return (hard + long_lived + PILEUP_PARTICLES * settings.n_pileup) * (1 + settings.noise)


def _event_seconds(settings: ChainSettings) -> float:
    reconstructions = (settings.tracking == "ckf") * (1 + settings.filter)
    return EVENT_SECONDS + PARTICLE_SECONDS * _particles(settings) * (1 + reconstructions)


def range_size(settings: ChainSettings, events: int) -> int:
    """Each range sets its stages up anew, which a long run of light events should seldom do."""
    longest = min(events // RANGES, round(RANGE_SECONDS / _event_seconds(settings)))
    return max(RANGE_EVENTS, longest) * settings.threads


def spread(settings: ChainSettings, events: int, cores: int, megabytes: float) -> Spread:
    """Worker processes if they would finish sooner than threads, in spite of their start."""
    work, event = events * _event_seconds(settings), PARTICLE_MEGABYTES * _particles(settings)
    room = (megabytes - PROCESS_MEGABYTES) / max(event, 1)
    threads = max(int(min(cores, MOST_THREADS, room)), 1)
    # This process stays beside its workers. Each of those must have more to do than to start.
    room = (megabytes - PROCESS_MEGABYTES) / (PROCESS_MEGABYTES + event)
    workers = int(min(cores, events, room, work / WORKER_START))
    threaded = work * (SERIAL_SHARE + (1 - SERIAL_SHARE) / threads)
    if workers > 1 and WORKER_START + work / workers < threaded:
        return Spread(workers, 1)
    return Spread(None, threads)


def fitted(settings: ChainSettings, events: int) -> Spread:
    """The `spread` over the cores and the memory that this process may use."""
    return spread(settings, events, usable_cores(), usable_megabytes())
