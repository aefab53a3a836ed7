"""No descriptors left."""

import os
import resource
import time

import pytest

from support.faults import Family, need_to_see_descriptors, stat_of
from support.host import until


@pytest.mark.parametrize("start", ["start_run", "start_wrap"])
def test_under_each_limit(plain, rig_on, start):
    rig, results = rig_on(plain), 0
    # With fewer, the system's loader fails.
    for limit in range(4, 200):
        with rig.trial(f"a limit of {limit} descriptors"):
            done = rig.finish(getattr(rig, start)(before=["prlimit", f"--nofile={limit}"]))
            results += rig.judge(done)
            assert done.returncode == 0 or "Too many open files" in done.stderr
        if results == 3:
            break
    assert results == 3 and limit > 8


def ticks(pid):
    return sum(map(int, stat_of(pid)[1][11:13]))


@pytest.mark.parametrize("victim", ["router", "adapter", "fetcher", "broker", "spawner"])
def test_a_service_that_runs_out_neither_spins_nor_dies(once, rig_on, victim):
    need_to_see_descriptors(once)
    rig, family = rig_on(once), Family()
    family.adopt(rig.start_service(), "up")
    rig.wait_for_service()
    [pid] = family.members(victim)
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    held = {int(fd) for fd in os.listdir(f"/proc/{pid}/fd")}
    free = [fd for fd in range(200) if fd not in held]

    for spare in range(6):
        with rig.trial(f"{spare} spare descriptors"):
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (free[spare], usual[1]))
            before, began = ticks(pid), time.monotonic()
            client = rig.start_run(*rig.connect)
            until(lambda: client.poll() is not None or time.monotonic() > began + 0.5)  # noqa: B023
            assert ticks(pid) - before < 25
            resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
            done = rig.finish(client)
            rig.wait_for_service()
            rig.judge(done)

    with rig.trial("descriptors again"):
        assert rig.judge(rig.finish(rig.start_run(*rig.connect)))
    assert family.members(victim) == [pid] and rig.stop_service() == 0
