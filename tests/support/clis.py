"""The real CLIs, as tests/clis/install left them, run by `ezaf wrap` against a scripted vendor."""

import json
import os

from support.host import TOP, missing, of_type

CLIS = (TOP / "build/clis").resolve()
NODE, PROGRAMS = CLIS / "node/bin", CLIS / "npm/node_modules/.bin"
PINNED = json.loads((TOP / "tests/clis/package.json").read_text())["dependencies"]


def cli_env(host):
    """The PATH of a user who has installed them."""
    if not (CLIS / "installed").exists():
        log = CLIS / "log"
        why = log.read_text().strip()[-300:] if log.exists() else "run tests/clis/install"
        missing(f"the wrapped CLIs are not installed: {why}")
    if host.uid != os.geteuid() and not all(x.stat().st_mode & 1 for x in CLIS.parents):
        missing(f"an ordinary user cannot reach {CLIS}")
    return {"PATH": f"{PROGRAMS}:{NODE}:{host.env['PATH']}"}


def wrap(host, vendor, *argv, flags=(), env=None, **options):
    """The UI jail is a network namespace of its own, so the CLI reaches only the gateway."""
    words = ["wrap", "--base-url", vendor.url, *flags, "--", *argv]
    env = cli_env(host) | vendor.env | (env or {})
    return host.ezaf(*words, env=env, **{"timeout": 180} | options)


def effects_of(host):
    """The latest run's requests other than the gateway's own, each with its result's `status`."""
    records = host.records()
    status = {x["id"]: x["status"] for x in of_type(records, "result")}
    return [
        request | {"status": status.get(request["id"])}
        for request in of_type(records, "request")
        if not request.get("ui") and request["effect"] != "model.complete"
    ]
