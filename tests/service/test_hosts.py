"""The adapter, the router and a runner as three users on three hosts, joined by veth."""

import contextlib
import ctypes
import itertools
import json
import os
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.host import KEY, Host, alive, descendants, need, of_type, until
from support.vendor import Vendor, bash

CLONE_NEWNET, ETH_P_ALL = 0x40000000, 3
# Reserved for documentation. They exist only in the test's own network namespaces.
TO_ADAPTER, ADAPTER, TO_RUNNER, RUNNER = "192.0.2.1", "192.0.2.2", "192.0.2.5", "192.0.2.6"


class Machine:
    """A network namespace, entered by one thread, and an account that nobody else has."""

    def __init__(self, root, name, uid):
        self.thread = ThreadPoolExecutor(1)
        assert self.do(lambda: ctypes.CDLL(None).unshare(CLONE_NEWNET)) == 0
        self.host = Host(root.mkdir(root.root / name), root.bin, uid)
        self.id = self.do(threading.get_native_id)
        self.ip("link set lo up")

    def do(self, function, *args, **options):
        return self.thread.submit(function, *args, **options).result()

    def ip(self, command):
        self.do(subprocess.run, [need("ip"), *command.split()], check=True)

    def join(self, other, name, ours, theirs):
        self.ip(f"link add {name} type veth peer name uplink netns {other.id}")
        for machine, device, address in ((self, name, ours), (other, "uplink", theirs)):
            machine.ip(f"addr add {address}/30 dev {device}")
            machine.ip(f"link set {device} up")

    def take(self, path):
        return self.host.write(self.host.home / path.name, path.read_bytes(), 0o600)

    def up(self, part, *flags):
        self.command = ["up", "--only", part, *flags]
        self.process = self.do(self.host.start, *self.command, stderr=subprocess.DEVNULL)

    def crash_and_restart(self):
        """All of it at once, so that no part sees another die."""
        pids = [self.process.pid, *descendants(self.process.pid)]
        for number, pid in itertools.product((signal.SIGSTOP, signal.SIGKILL), pids):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        until(lambda: not any(map(alive, pids)))
        self.up(*self.command[2:])


class Site:
    def __init__(self, root):
        root.root.chmod(0o755)
        names = ["router", "adapter", "runner", "client"]
        self.machines = [Machine(root, name, 54330 + n) for n, name in enumerate(names)]
        self.router, self.adapter, self.runner, client = self.machines
        self.router.join(self.adapter, "to-adapter", TO_ADAPTER, ADAPTER)
        self.router.join(self.runner, "to-runner", TO_RUNNER, RUNNER)
        self.vendor = self.adapter.do(Vendor, "anthropic", address="0.0.0.0")
        self.client, self.ws, self.dir = (
            client.host,
            self.runner.host.ws,
            self.router.host.home / "service",
        )
        self.router.host.ezaf("keygen", "alice", "--dir", self.dir, "--root", self.ws)
        self.flags = [
            "--connect",
            f"{TO_RUNNER}:7000",
            "--identity",
            client.take(self.dir / "alice.key"),
        ]

        def dialling(machine, address, name):
            return ["--router", f"{address}:7000", "--identity", machine.take(self.dir / name)]

        key = self.adapter.host.write(self.adapter.host.home / "key", KEY, 0o600)
        self.adapter.up(
            "adapter",
            *dialling(self.adapter, TO_ADAPTER, "model.key"),
            *self.vendor.flags,
            "--key-file",
            key,
        )
        self.runner.up("runner", *dialling(self.runner, TO_RUNNER, "local.key"), "--root", self.ws)
        self.router.up("router", "--dir", self.dir, "--listen", "0.0.0.0:7000")
        until(self.is_idle)

    def ezaf(self, command, *args):
        """The client has an account of its own, on the runner's host."""
        return self.runner.do(self.client.start, command, *self.flags, *args)

    def is_idle(self):
        status = json.loads(self.ezaf("status", "--json").communicate()[0] or "{}")
        return {"model", "local"} <= {x["name"] for x in status.get("peers", [])} and not status[
            "runs"
        ]

    def close(self):
        self.vendor.close()
        for machine in self.machines:
            machine.host.close()
            machine.thread.shutdown()


@pytest.fixture
def site(root):
    site = Site(root)
    yield site
    site.close()


def test_a_task_crosses_three_hosts_and_the_links_show_no_plain_text(site):
    tap = site.router.do(socket.socket, socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
    tap.setsockopt(socket.SOL_SOCKET, 33, 1 << 24)  # SO_RCVBUFFORCE, so that no packet is missed.
    site.vendor.reply(bash("echo WORD-OF-THE-$((1+1))-COMMAND | tee made")).reply(
        "WORD-OF-THE-MODEL"
    )

    out, err = site.ezaf("run", "--workspace", site.ws, "WORD-OF-THE-USER").communicate()

    assert out == b"WORD-OF-THE-MODEL\n" and site.vendor.answers() == ["WORD-OF-THE-2-COMMAND\n"], (
        err
    )
    assert (site.ws / "made").stat().st_uid == site.runner.host.uid
    assert {x["handler"] for x in of_type(site.client.records(), "decision")} == {"model", "local"}
    with pytest.raises(OSError, match="unreachable"):
        site.runner.do(socket.create_connection, (ADAPTER, site.vendor.port))
    with site.router.do(socket.create_connection, (ADAPTER, site.vendor.port)) as control:
        control.sendall(b"THE-TAP-WORKS\n")
    seen = {}
    while b"THE-TAP-WORKS" not in seen.get("to-adapter", b""):
        packet, (device, *_) = tap.recvfrom(1 << 17)
        seen[device] = seen.get(device, b"") + packet
    assert len(seen["to-adapter"]) > 4000 and len(seen["to-runner"]) > 4000
    for word in (b"WORD-OF-THE", KEY.encode(), b"shell.run", os.fsencode(site.ws)):
        assert not any(word in packets for packets in seen.values())


def test_each_service_is_killed_and_restarted_in_one_run(site):
    ledgers = []
    for n in range(3):
        site.vendor.reply(bash(f"echo x >> step{n}; sleep 100"))
    site.vendor.reply("Done.")
    client = site.ezaf("run", "--workspace", site.ws, "go")

    for n, machine in enumerate([site.router, site.adapter, site.runner]):
        until((site.ws / f"step{n}").exists)
        [ledger] = site.dir.glob("ledgers/alice/*")
        ledgers.append(ledger.read_bytes())
        machine.crash_and_restart()
        assert client.wait(20) == 1
        until(site.is_idle)
        client = site.ezaf("resume", ledger.stem)

    assert client.communicate()[0] == b"Done.\n"
    assert [path.read_text() for path in site.ws.iterdir()] == ["x\n"] * 3
    assert all(ledger.read_bytes().startswith(earlier) for earlier in ledgers)
    assert site.client.ledgers()[0].read_bytes() == ledger.read_bytes()
    assert site.client.ezaf("verify").returncode == 0
