"""A quick job for `unhelix.batch`, which can be made to fail once at event 13."""

import os
import signal
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class ToyJob:
    log: Path
    seed: int = 1
    failure: str | None = None
    n_events: int = 20
    range_size = 4
    outputs = ("values.txt",)

    @property
    def identity(self):
        return {"settings": {"seed": self.seed}, "inputs": list(self.log.parent.glob("*.csv"))}

    def note(self, line):
        with self.log.open("a") as file:
            file.write(f"{line}\n")

    def notes(self):
        return self.log.read_text().split()

    @cached_property
    def detector(self):
        self.note("built")
        return 1000

    def process(self, events, tick):
        if 13 in events and self.failure and "failed" not in self.notes():
            self.note("failed")
            if self.failure == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise ValueError("event 13 is bad")
        values = []
        for event in events:
            values.append(np.random.default_rng([self.seed, event]).integers(self.detector))
            self.note(event)
            tick()
        return {"values": np.array(values)}

    def merge(self, parts, folder):
        values = [int(value) for part in parts for value in part["values"]]
        (folder / "values.txt").write_text(str(values) + " " * 100_000)
        return values


class SharingToyJob(ToyJob):
    """Each event needs the square of its number's last digit, which `process` cannot make."""

    @cached_property
    def squares(self):
        return {}

    def shares(self, ranges):
        return sorted({event % 10 for events in ranges for event in events})

    def make_share(self, share):
        self.note(f"made-{share}")
        return {"digit": np.array(share), "square": np.array(share**2)}

    def take_share(self, part):
        self.note("took")
        self.squares[int(part["digit"])] = part["square"]

    def process(self, events, tick):
        return {"values": super().process(events, tick)["values"] + self._squares_of(events)}

    def _squares_of(self, events):
        return [self.squares[event % 10] for event in events]
