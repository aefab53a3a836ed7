"""A reader that stops, and standard streams that are closed, broken or full."""

import array
import fcntl
import json
import os
import termios

import pytest

from support.host import until
from support.vendor import bash

FLOOD = {"id": "1", "effect": "shell.run", "args": {"command": "yes"}}
MCP_CALL = {"name": "bash", "arguments": {"command": "echo hi"}}
LINES = {
    "effects": {"id": "1", "effect": "shell.run", "args": {"command": "echo hi"}},
    "mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": MCP_CALL},
}


def start(rig, command, redirection):
    options = {"before": ["bash", "-c", f'exec "$@" {redirection}', "bash"]}
    if "BROKEN" in redirection:
        unread, broken = os.pipe()
        os.close(unread)
        options["before"][2] = options["before"][2].replace("BROKEN", str(broken))
        options["pass_fds"] = [broken]
    if command in ("run", "wrap"):
        process = getattr(rig, f"start_{command}")(**options)
    else:
        words = ["sh", "-c", "echo out; echo err >&2"] * (command == "exec")
        process = rig.start(command, *words, **options)
    for fd in options.get("pass_fds", []):
        os.close(fd)
    return process


@pytest.mark.parametrize("command", ["run", "wrap", "exec", "effects", "mcp"])
def test_a_run_without_a_stream(once, rig_on, command):
    rig = rig_on(once)
    line = json.dumps(LINES[command]).encode() + b"\n" if command in LINES else b""
    # What is closed counts as /dev/null. What is lost otherwise must not pass for success.
    harmless = ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"]
    for redirection in [*harmless, ">&BROKEN", ">/dev/full", "2>&BROKEN", "2>/dev/full"]:
        with rig.trial(redirection):
            done = rig.finish(start(rig, command, redirection), line)

            assert rig.check()
            if redirection in harmless:
                assert done.returncode == 0
            if redirection == ">/dev/full":
                assert done.returncode != 0 and "No space left" in done.stderr


def test_no_command_loses_its_output_in_silence(once, anthropic):
    anthropic.reply(bash("echo new > file")).reply("Done.").run(once, "--stage", "go")
    commands = ["trace", "trace --json", "verify", "verify --json", "runs", "runs --json", "replay"]
    commands += ["eval", "eval --json", "diff", "diff --json", "export --format atif", "doctor"]
    commands += ["doctor --json", "policy show workspace", "policy check shell.run ls", "--help"]

    for command in commands:
        assert once.outside(f"ezaf {command}"), command
    silent = [
        command
        for command in commands
        if (done := once.call("bash", "-c", f"ezaf {command} > /dev/full")).returncode == 0
        or "No space left" not in done.stderr
    ]
    assert not silent


def fill(process):
    """Waits until the pipe that nobody reads is about full."""
    waiting = array.array("i", [0])
    until(lambda: fcntl.ioctl(process.stdout, termios.FIONREAD, waiting) or waiting[0] > 30000)


@pytest.mark.parametrize("command", ["run", "exec", "effects"])
def test_a_reader_that_stops_stalls_only_its_run_which_can_be_ended(once, rig_on, command):
    rig = rig_on(once)
    rig.start_service()
    rig.wait_for_service()
    usual = rig.vendor.respond
    rig.vendor.respond = lambda body: ["y" * 50000] * 40 if "flood" in str(body) else usual(body)
    words = {"run": ["flood"], "exec": ["yes"], "effects": []}[command]

    with rig.trial("a reader that stops"):
        stalled = rig.start(command, *rig.connect, *words)
        stalled.stdin.write(json.dumps(FLOOD).encode() + b"\n")
        stalled.stdin.flush()
        fill(stalled)
        assert rig.finish(rig.start_run(*rig.connect)).returncode == 0

        stalled.terminate()

        assert stalled.wait(60) == (3 if command == "run" else 143)
        rig.finish(stalled)
        assert [once.ezaf("verify", x).returncode for x in once.ledgers()] == [0, 0]
    assert rig.stop_service() == 0 and not rig.nest.jails()
