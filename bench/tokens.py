"""How much later a token arrives through EZAF than straight from the vendor."""

import json
import os
import socket
import subprocess
import time
from statistics import quantiles
from subprocess import DEVNULL, PIPE

from rig import KEY, Rig
from table import PARTS, figure, row
from vendor import Vendor, instant_vendor, task

FLOOD = "yes 'cc -O2 -Wall -c some/folder/of/sources/file.c -o out/file.o'"


def delays(fd: int, count: int) -> list[float]:
    """Reads until that many tokens have come, and gives the milliseconds that each took."""
    found: list[float] = []
    rest = b""
    while len(found) < count:
        data = os.read(fd, 1 << 16)
        now = time.monotonic_ns()
        if not data:
            raise SystemExit("the tokens stopped")
        if b"@" in data:
            *parts, rest = (rest + data).split(b"@")
            found += [(now - int(part)) / 1e6 for part in parts if part.isdigit()]
            rest = rest if rest.isdigit() else b""
    return found[:count]


def direct(vendor: Vendor, count: int) -> list[float]:
    body = task(tokens=count)
    with socket.create_connection(vendor.address) as client:
        client.sendall(f"POST / HTTP/1.1\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
        return delays(client.fileno(), count)


def through_ezaf(rig: Rig, vendor: Vendor, count: int, flood: bool) -> list[float]:
    argv = [rig.ezaf, "effects", "--model", "anthropic/instant", "--base-url", vendor.url]
    env = os.environ | {"ANTHROPIC_API_KEY": KEY}
    messages = [{"role": "user", "content": task(tokens=count)}]
    lines = [
        {"id": "flood", "effect": "shell.run", "args": {"command": FLOOD if flood else "true"}},
        {"id": "model", "effect": "model.complete", "args": {"messages": messages}},
    ]
    with subprocess.Popen(argv, env=env, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as ezaf:
        assert ezaf.stdin and ezaf.stdout
        os.write(ezaf.stdin.fileno(), "".join(json.dumps(x) + "\n" for x in lines).encode())
        found = delays(ezaf.stdout.fileno(), count)
        ezaf.communicate(b'{"id": "flood", "type": "cancel"}\n')
    return found


def p99(values: list[float]) -> float:
    return quantiles(values, n=100)[-1]


def tokens(rig: Rig) -> None:
    count = max(rig.times(500), 100)
    with instant_vendor() as vendor:
        for flood, when in ((False, "alone"), (True, "while a command floods")):
            parts = [
                (through_ezaf(rig, vendor, count, flood), direct(vendor, count))
                for _ in range(PARTS)
            ]
            ours, theirs = (p99(sum(side, [])) for side in zip(*parts, strict=True))
            added = [p99(a) - p99(b) for a, b in parts]
            row(
                f"A token's delay {when}, 99th percentile",
                figure(ours, "ms"),
                "reading the vendor directly",
                figure(theirs, "ms"),
                f"+{ours - theirs:.2f} ms ({min(added):.2f} to {max(added):.2f})",
                "+1 ms",
            )
