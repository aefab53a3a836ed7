"""Resume, replay, fork, compaction and pruning."""

import hashlib
import json
import os
import shutil
import signal
import struct
import threading

import msgpack
import pytest

from support.host import KEY, need, of_type, until
from support.vendor import Vendor, bash


def texts(request):
    blocks = [block for message in request["messages"] for block in message["content"]]
    return [block["text"] for block in blocks if block["type"] == "text"]


def follow(vendor, *script):
    """A model that goes by the conversation alone, so that it can be asked the same twice."""
    vendor.respond = lambda body: script[sum(x["role"] == "assistant" for x in body["messages"])]


def test_killed_at_each_record_it_resumes_and_no_command_runs_twice(plain, anthropic):
    def note(name):
        return bash(f"echo {name} >> log; echo said {name}")

    edit = ("edit", {"path": "file", "old": "x", "new": "xx"})
    follow(anthropic, ["One.", note("a"), note("b")], [edit, note("c")], ["Done."])
    # The router writes nothing but its ledger, so its Nth write is where all is killed.
    killing = plain.root / "killing"
    shutil.copytree(plain.bin, killing)
    (killing / "ezaf-router").unlink()
    unknown = 0

    for write in range(3, 200):
        kill = f"-e trace=write -e inject=write:signal=KILL:when={write} -o /dev/null"
        wrapper = f'{need("strace")} {kill} {plain.bin}/ezaf-router "$@" || kill -9 $PPID'
        plain.write(killing / "ezaf-router", f"#!/bin/bash\n{wrapper}\n", 0o755)
        plain.write("log", "")
        plain.write("file", "x")
        first = plain.call(killing / "ezaf", "run", *anthropic.flags, "go", env=anthropic.env)
        if first.returncode == 0:
            break
        assert len(plain.records()) == write - 2
        until(lambda: plain.runs()[0]["state"] == "killed")

        done = plain.ezaf("resume", env=anthropic.env)

        records, ran = plain.records(), (plain.ws / "log").read_text().split()
        assert done.returncode == 0 and records[-1]["outcome"] == "done", done.stderr
        assert len(ran) == len(set(ran)) and (plain.ws / "file").read_text() in ("x", "xx")
        for name, answer in zip("ab.c", anthropic.answers(), strict=True):
            assert "unknown" in answer or name in ran or "Replaced" in answer
            unknown += "unknown" in answer
        assert texts(anthropic.requests[-1]).count("go") == 1
        assert len(of_type(records, "result")) == len(of_type(records, "request"))
    assert write > 25 and unknown >= 4


def test_sigterm_parks_a_run_and_resume_needs_no_flags(user, anthropic):
    user.write(user.root / "key", KEY, 0o600)
    anthropic.reply(bash("echo x >> started; sleep 100")).reply(bash("touch no")).reply("Done.")
    policy = user.policy("extends: workspace\nrules: [{command: 'touch no', action: deny}]")
    process = user.start("run", *anthropic.flags, *policy, "--key-file", "../key", "go")
    until((user.ws / "started").exists)
    [run] = user.runs()
    assert run["state"] == "running"
    assert "still going" in user.ezaf("resume").stderr

    process.send_signal(signal.SIGTERM)

    assert process.wait(20) == 3 and user.records()[-1]["outcome"] == "parked"
    policy[1].unlink()
    assert user.ezaf("resume", run["run"][:17], cwd="/").stdout == "Done.\n"
    assert [path.name for path in user.ws.iterdir()] == ["started"]
    assert (user.ws / "started").read_text() == "x\n"
    assert any("new jail" in text for text in texts(anthropic.requests[-1]))


def test_a_reply_that_sigterm_cut_off_is_asked_for_again(user, anthropic):
    never = threading.Event()
    anthropic.reply("Half", never).reply("Whole.")
    process = user.start("run", *anthropic.flags, "go", env=anthropic.env)
    assert process.stdout.read(4) == b"Half"

    process.send_signal(signal.SIGTERM)

    assert process.wait(20) == 3
    assert user.ezaf("resume", env=anthropic.env).stdout == "Whole.\n"
    never.set()


def test_a_torn_tail_is_dropped_and_damage_is_refused(user, anthropic):
    follow(anthropic, [bash("echo hello")], ["Done."])
    anthropic.run(user, "go")
    [ledger] = user.ledgers()
    whole = ledger.read_bytes()

    ledger.write_bytes(damaged := whole.replace(b"echo hello", b"echo jello"))
    done = user.ezaf("resume", ledger, env=anthropic.env)
    assert done.returncode == 1 and "damaged" in done.stderr and ledger.read_bytes() == damaged

    ledger.write_bytes(whole[: whole.rindex(b"Done.")])
    assert user.ezaf("resume", ledger, env=anthropic.env).stdout == "Done.\n"
    assert user.records()[-1]["outcome"] == "done"


def test_a_ledger_beyond_what_a_channel_may_hold_resumes(once, anthropic):
    anthropic.reply("One.").reply("Two.").run(once, "go")
    [path], seq = once.ledgers(), len(once.records())
    head = path.read_bytes()[-32:]
    with path.open("ab") as file:
        for at in range(seq, seq + 300):
            record = {"seq": at, "type": "output", "id": "x", "stream": "stdout"}
            packed = msgpack.packb(record | {"text": "x" * 2**20})
            head = hashlib.blake2b(head + packed, digest_size=32).digest()
            file.write(struct.pack(">II", len(packed), len(packed) ^ 0xFFFFFFFF) + packed + head)

    done = once.ezaf("resume", path.stem, "more", env=anthropic.env)

    assert done.stdout == "Two.\n" and texts(anthropic.requests[-1])[:2] == ["go", "One."], done


def test_a_run_that_was_killed_before_its_header_is_not_damaged(user):
    user.inside("true")
    [path] = user.ledgers()
    whole = path.read_bytes()

    for length in (0, 3, 8, 20):
        path.write_bytes(whole[:length])
        assert [run["state"] for run in user.runs()] == ["killed"]
        for command in (["verify"], ["resume", path.stem]):
            done = user.ezaf(*command)
            assert done.returncode == 1 and "the run never began" in done.stderr

    assert user.ezaf("prune", path.stem).returncode == 0 and not path.exists()


def test_a_ledger_from_elsewhere_chooses_no_endpoint_mount_or_workspace(user, anthropic):
    anthropic.reply("One.").reply("Two.")
    anthropic.run(user, "--ledger", ledger := user.root / "mailed.ledger", "go")
    assert anthropic.url.encode() not in ledger.read_bytes()
    shutil.rmtree(user.home / ".local")
    done = user.ezaf("resume", ledger, *anthropic.flags, "more", env=anthropic.env, cwd=user.root)

    assert done.returncode == 2 and "not taken on trust" in done.stderr
    given = ["--workspace", ".", "--policy", "ci", *anthropic.flags]
    assert user.ezaf("resume", ledger, *given, "more", env=anthropic.env).stdout == "Two.\n"


def test_a_file_in_the_workspace_cannot_pass_for_a_run_or_bring_approvals(user):
    flags = [*user.policy("default: ask"), "--on-ask", "park"]
    user.jailed("touch ran", *flags)
    user.ezaf("approve", "--no-resume")
    [ledger] = user.ledgers()
    copy = user.write(user.root / "copy", ledger.read_bytes(), 0o600)
    user.write(ledger.stem, "not a ledger")

    assert user.ezaf("resume", copy).returncode == 3 and not (user.ws / "ran").exists()

    assert user.ezaf("resume", ledger.stem).returncode == 0 and (user.ws / "ran").exists()


def test_continue_takes_the_latest_conversation_here(user, anthropic):
    assert "no conversation" in anthropic.run(user, "--continue", "x").stderr
    anthropic.reply("One.").reply("Other.").reply("Two.")
    anthropic.run(user, "--ledger", user.root / "own.ledger", "first")
    anthropic.run(user, "elsewhere", cwd=user.mkdir(user.root / "other"))
    user.inside("true")

    assert user.ezaf("run", "--continue", "second", env=anthropic.env).stdout == "Two.\n"

    assert texts(anthropic.requests[-1])[:3] == ["first", "One.", "second"]
    assert [run["task"] for run in user.runs()][::2] == ["first", "elsewhere"]
    assert user.runs()[0]["totals"]["model_calls"] == 2


def test_another_vendor_gets_the_conversation_but_no_signature_or_endpoint(user, anthropic):
    anthropic.reply({"thinking": "hm", "signature": "SIGNED"}, "One.").reply("Two.")
    anthropic.run(user, "first")
    user.ezaf("run", "--continue", "second", env=anthropic.env)
    assert "SIGNED" in json.dumps(anthropic.requests[-1])
    other = Vendor("openai").reply("Three.")

    env = other.env | {"OPENAI_BASE_URL": other.url}
    done = user.ezaf("run", "--continue", "--model", "openai/m", "third", env=env)

    other.close()
    sent = json.dumps(other.requests[-1])
    assert done.stdout == "Three.\n" and "Two." in sent and "SIGNED" not in sent


def test_a_replay_prints_the_same_with_no_vendor_and_no_jail(user, vendor):
    vendor.reply("Look\x1b at ", "this.", bash("echo x >> log; echo out")).reply("Done.\n")
    live = vendor.run(user, "go")
    vendor.close()
    alone = user.mkdir(user.root / "alone")
    for program in ("ezaf", "ezaf-reader"):
        shutil.copy(user.bin / program, alone)

    replay = user.call(alone / "ezaf", "replay")

    assert replay.returncode == 0 and replay.stdout == live.stdout == "Look\\x1b at this.\nDone.\n"
    assert "$ echo x >> log; echo out\n  | out\n" in replay.stderr
    assert (user.ws / "log").read_text() == "x\n"


def test_a_fork_goes_another_way_and_leaves_its_parent(user, anthropic):
    anthropic.reply("One.", bash("echo x >> log")).reply("Two.").reply("Other.")
    anthropic.run(user, "go")
    [ledger] = user.ledgers()
    before, parent = ledger.read_bytes(), user.records()
    at = next(x["seq"] for x in of_type(parent, "result") if x["effect"] == "shell.run")

    done = user.ezaf("fork", parent[0]["run"], "--at", at, "instead", env=anthropic.env)

    assert done.stdout == "Other.\n" and "not rewound" in done.stderr
    assert texts(anthropic.requests[-1])[:3] == ["go", "One.", "instead"]
    assert user.records()[0]["parent"] == parent[0]["run"] and ledger.read_bytes() == before
    assert (user.ws / "log").read_text() == "x\n"
    assert user.ezaf("fork", "--at", 999, env=anthropic.env).returncode == 2
    assert user.ezaf("fork").returncode == 2 and len(user.ledgers()) == 2


def test_a_long_conversation_is_summarised(user, vendor):
    def respond(body):
        if "tools" not in body:
            return ["THE NOTES"]
        steps.append(len(json.dumps(body)))
        return [bash("seq 1500")] if len(steps) < 12 else ["Done."]

    steps, vendor.respond = [], respond
    # The scripted usage is tiny, so it is what a step adds that nears this limit.
    done = vendor.run(user, "--context-tokens", "2500", "the task")

    last = json.dumps(vendor.requests[-1])
    assert done.stdout == "Done.\n" == user.ezaf("replay").stdout and "summarised" in done.stderr
    assert "THE NOTES" in last and "the task" in last and max(steps) < 12000
    assert of_type(user.records(), "compaction")
    assert user.ezaf("run", "--continue", "more", env=vendor.env).returncode == 0
    assert "THE NOTES" in json.dumps(vendor.requests[-1])


def test_a_conversation_that_the_vendor_finds_too_long_is_summarised(user, anthropic):
    anthropic.reply(bash("echo hi")).error(400, "prompt is too long")
    anthropic.error(400, "prompt is too long").reply("THE NOTES").reply("Done.")

    assert anthropic.run(user, "go").stdout == "Done.\n"

    assert "THE NOTES" in texts(anthropic.requests[-1])[0]


@pytest.mark.parametrize("how", [["--keep", "1"], ["--older-than", "2d"]])
def test_pruning_spares_what_is_recent_or_unfinished(user, how):
    user.inside("true")
    user.jailed("true", *user.policy("default: ask"), "--on-ask", "park")
    user.inside("true", "--ledger", own := user.root / "own.ledger")
    for ledger in [*user.ledgers(), own]:
        os.utime(ledger, (0, 0))
    user.inside("true")

    assert user.ezaf("prune").returncode == user.ezaf("prune", "--older-than", "2").returncode == 2
    assert user.ezaf("prune", *how, "--dry-run").stdout.count("would delete") == 2
    assert len(user.runs()) == 4
    done = user.ezaf("prune", *how)

    assert [run["state"] for run in user.runs()] == ["done", "parked"] and own.exists()
    assert "parked" in done.stderr
    user.ezaf("prune", "--force", user.runs()[1]["run"])
    assert len(user.ledgers()) == 1
