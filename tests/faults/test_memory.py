"""The Nth allocation fails, in each process."""

import collections
import shutil
import struct

import pytest

from support.faults import seeds
from support.host import TOP

MARK = b"SCARCE-ORDERS-IN"
# The program, and how many forks lie between its start and the process.
PROCESSES = {
    "ezaf": ("ezaf", 0),
    "agent": ("ezaf-agent", 0),
    "gateway": ("ezaf-agent", 0),
    "router": ("ezaf-router", 0),
    "adapter": ("ezaf-model-adapter", 0),
    "fetcher": ("ezaf-fetcher", 0),
    "broker": ("ezaf-tool-runner", 0),
    "spawner": ("ezaf-tool-runner", 1),
    "warden": ("ezaf-tool-runner", 2),
    "builder": ("ezaf-tool-runner", 3),  # a jail's first process, until it becomes init
    "init": ("ezaf-jail-init", 0),
    "reaper": ("ezaf-jail-init", 1),
}


class Starved:
    """The programs, with one of them replaced by its copy from scarce.c."""

    def __init__(self, rig, process):
        self.rig, self.process, self.counts = rig, process, collections.Counter()
        name, self.forks = PROCESSES[process]
        self.programs = shutil.copytree(rig.host.bin, rig.host.root / process)
        self.program = shutil.copy(TOP / "build/plain/tests/faults" / name, self.programs / name)
        self.orders_at = self.program.read_bytes().index(MARK) + len(MARK)

    def survives(self, nth, lasting=False):
        rig = self.rig
        with self.program.open("r+b") as file:
            file.seek(self.orders_at)
            file.write(struct.pack("iii", self.forks, nth, lasting))
        start = rig.start_wrap if self.process == "gateway" else rig.start_run
        with rig.trial(f"allocation {nth} of the {self.process} failing, {lasting=}"):
            done = rig.finish(start(programs=self.programs))
            succeeded = rig.judge(done)
            # A command whose reaper is lost counts as killed, and the model goes on.
            whole = succeeded and (self.process == "gateway" or (rig.host.ws / "log").exists())
        self.counts["a result" if succeeded else "an error"] += 1
        return whole


def test_some_allocations_fail(once, rig_on):
    rig = rig_on(once)
    seed, chance = next(seeds())
    print(f"EZAF_SEED={seed}")
    for process in PROCESSES:
        starved = Starved(rig, process)
        assert not starved.survives(1, lasting=True)
        for most in (10, 100, 300):
            starved.survives(chance.randint(1, most))


@pytest.mark.full
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("process", PROCESSES)
def test_each_allocation_fails(once, rig_on, process):
    starved, nth = Starved(rig_on(once), process), 1
    # Where a run succeeds though all fail from there on, there is none left.
    while not (starved.survives(nth) and nth % 10 == 0 and starved.survives(nth, lasting=True)):
        nth += 1
    assert not starved.survives(1, lasting=True)
    print(process, nth, dict(starved.counts))
