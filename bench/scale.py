"""Many runs at once, and one long run."""

import os
import re
import subprocess
from subprocess import DEVNULL, PIPE

from rig import KEY, Rig, memory, peak_memory
from table import compare, figure, row
from vendor import Vendor, instant_vendor, task

TURNS = (2000, 200)


def model_flags(rig: Rig, vendor: Vendor) -> list[str]:
    key = rig.home / "key"
    key.write_text(KEY)
    return ["--model", "anthropic/instant", "--base-url", vendor.url, "--key-file", str(key)]


def start(*argv: str) -> subprocess.Popen[bytes]:
    with open(os.path.expanduser("~/log"), "ab") as log:
        return subprocess.Popen(argv, stdin=DEVNULL, stdout=DEVNULL, stderr=log)


def crowd(rig: Rig, vendor: Vendor, service: int, count: int) -> None:
    """Each run does two commands, and then waits for its model until all the others do."""
    argv = [rig.ezaf, "run", "--connect", str(rig.home / "service"), task(2, pause=True)]
    before = memory(service)
    clients = [start(*argv) for _ in range(count)]
    idle = vendor.await_tasks(count)
    served = (memory(service) - before) / count
    whole = served + sum(memory(client.pid) for client in clients) / count
    vendor.release(idle)
    failed = sum(client.wait() != 0 for client in clients)
    each = f"{figure(whole, 'MiB')} each, {figure(served, 'MiB')} of it in the services"
    row(f"{count:,} runs at once", f"{failed} failed; {each}", "", "", "", "none fails; 3 MiB")


def services(rig: Rig) -> None:
    with instant_vendor() as vendor:
        for count in (200, 1000) if rig.effort >= 1 else (rig.times(200),):
            argv = [rig.ezaf, "up", "--dir", str(rig.home / "service"), *model_flags(rig, vendor)]
            with subprocess.Popen(argv, stdin=DEVNULL, stderr=PIPE) as service:
                assert service.stderr and any(b"ready" in line for line in service.stderr)
                crowd(rig, vendor, service.pid, count)
                service.terminate()
                service.communicate()


def long_run(rig: Rig, vendor: Vendor, count: int) -> tuple[float, float, float]:
    """The ledger's size, what the router sent and received, and the peak memory, in MiB."""
    ledger, log = rig.home / f"{count}.ledger", rig.home / f"{count}.calls"
    argv = ["strace", "-fYzq", "-s0", "--seccomp-bpf", "--trace=sendto,recvfrom", f"-o{log}"]
    argv += [rig.ezaf, "run", f"--ledger={ledger}", *model_flags(rig, vendor)]
    run = start(*argv, task(count, pause=True))
    paused = vendor.await_tasks(1)
    with open(f"/proc/{run.pid}/task/{run.pid}/children") as children:
        peak = peak_memory(int(children.read()))
    vendor.release(paused)
    if run.wait() != 0 or not paused:
        raise SystemExit(f"a run of {count} turns failed")
    moved = sum(map(int, re.findall(r"(?m)^\d+<ezaf-router> .* = (\d+)$", log.read_text())))
    return ledger.stat().st_size / 2**20, moved / 2**20, peak


def turns(rig: Rig) -> None:
    many, few = (rig.times(count) for count in TURNS)
    with instant_vendor() as vendor:
        pairs = zip(long_run(rig, vendor, many), long_run(rig, vendor, few), strict=True)
    for what, pair in zip(("ledger", "channel bytes", "peak memory"), pairs, strict=True):
        compare(f"{many:,} turns: {what}", f"{few:,} turns", [pair], "MiB", "11")
