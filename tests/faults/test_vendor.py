"""A vendor that stalls, drips or resets."""

import socket
import struct
import threading
import time

import pytest

from support.faults import seeds
from support.host import of_type
from support.site import Listener, copy


class Line(Listener):
    """Stands between the adapter and the vendor. Once, after so many bytes of replies, it fails."""

    def __init__(self, rig):
        super().__init__(self.carry)
        self.port_beyond, self.fault, self.left, self.carried = rig.vendor.port, None, None, 0
        rig.model[rig.model.index("--base-url") + 1] = f"http://{self.place}"

    def carry(self, near):
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with socket.create_connection(("127.0.0.1", self.port_beyond)) as far:
            asking = threading.Thread(target=copy, args=(near, far), daemon=True)
            asking.start()
            while data := far.recv(65536):
                self.carried += len(data)
                if self.fault and self.left < len(data):
                    fault, self.fault = self.fault, None
                    near.sendall(data[: self.left])
                    if not fault(near, data[self.left :], asking):
                        return
                    continue
                self.left = self.fault and self.left - len(data)
                near.sendall(data)


def stall(near, rest, asking):
    asking.join(60)


def hang_up(near, rest, asking):
    near.shutdown(socket.SHUT_RDWR)


def reset(near, rest, asking):
    near.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    near.shutdown(socket.SHUT_RD)
    asking.join(60)
    near.close()


def drip(near, rest, asking):
    for at in range(len(rest)):
        near.sendall(rest[at : at + 1])
        time.sleep(0.0005)
    return True


def break_the_line(rig, fault, times):
    with Line(rig) as line:
        with rig.trial("no fault"):
            assert rig.judge(rig.finish(rig.start_run()))
        whole = line.carried
        for _, (seed, chance) in zip(range(times), seeds(), strict=False):
            with rig.trial(f"EZAF_SEED={seed}"):
                line.left, line.fault = chance.randrange(whole * 9 // 10), fault
                done = rig.finish(rig.start_run(*["--idle-timeout", "1"] * (fault is stall)))
                assert not line.fault
                assert rig.judge(done) or (fault is not drip and line.place in done.stderr)
                assert (rig.host.ws / "log").read_text() == "a\nb\n"


@pytest.mark.parametrize("fault", [stall, drip, reset, hang_up])
def test_at_a_random_byte(once, rig_on, fault):
    break_the_line(rig_on(once), fault, 2)


@pytest.mark.full
@pytest.mark.timeout(900)
@pytest.mark.parametrize("fault", [stall, drip, reset, hang_up])
def test_at_many_bytes(user, rig_on, fault):
    break_the_line(rig_on(user), fault, 25)


def test_a_drip_without_end_lasts_until_the_budget_of_time(once, anthropic):
    def pings():
        while True:
            yield b'event: ping\ndata: {"type": "ping"}\n\n'
            time.sleep(0.01)

    anthropic.script.append((200, {}, pings()))
    done = anthropic.run(once, "--budget-time", "1", "go")

    assert done.returncode == 1 and "budget" in done.stderr
    assert of_type(once.records(), "result")[-1]["status"] == "cancelled"


def test_a_vendor_that_never_reads(once, anthropic):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        done = anthropic.run(once, "--base-url", url, "--idle-timeout", "0.5", input="x" * 3000000)

    assert done.returncode == 1 and "sent nothing for 0.5 s" in done.stderr
    assert once.ezaf("verify").returncode == 0
