"""No descriptors left."""

import os
import resource
import time
from pathlib import Path

import pytest

from support.faults import Family, need_to_see_descriptors, stat_of
from support.host import descendant, until
from support.service import Service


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


def test_a_spawner_that_has_none_outlives_a_jail(once):
    need_to_see_descriptors(once)
    service = Service(once)
    ending, lasting = once.effects(*service.connect), once.effects(*service.connect)
    assert ending.sh("true") == lasting.sh("true")
    pid = descendant(service.process.pid, "ezaf-spawner")
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (len(os.listdir(f"/proc/{pid}/fd")), usual[1]))

    assert ending.finish() == 0
    until(lambda: len(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()) == 1)

    assert lasting.sh("echo still")["output"] == "still\n"
    resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
    assert once.inside("echo anew", *service.connect) == "anew\n"


@pytest.mark.parametrize("padding", [0, 5000], ids=["by a spare", "too long for one"])
def test_a_command_that_init_has_no_room_for_is_an_error(plain, padding):
    plain.before = ["prlimit", "--nofile=128"]
    effects = plain.effects()

    # What is left running keeps one of init's descriptors.
    for _ in range(128):
        call = effects.request(
            "shell.run", command="exec 2>&-; sleep 60 & echo ran" + " " * padding
        )
        if (result := effects.result(call))["status"] != "ok":
            break
        assert result["value"]["exit_code"] == 0

    assert "Too many open files" in result["reason"]
