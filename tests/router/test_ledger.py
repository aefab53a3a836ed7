"""What a run leaves behind, and `ezaf trace`."""

import hashlib
import json
import struct

import msgpack
import pytest

from support.host import TOP, of_type
from support.vendor import bash


def blake(data):
    return hashlib.blake2b(data, digest_size=32).digest()


def read_ledger(data):
    """From docs/reference/ledger.md alone."""
    assert data[:8] == b"EZAFLOG\x01"
    head, at, records = blake(data[:8]), 8, []
    while at < len(data):
        length, check = struct.unpack_from(">II", data, at)
        packed, at = data[at + 8 : at + 8 + length], at + 8 + length + 32
        head = blake(head + packed)
        assert length ^ check == 0xFFFFFFFF and head == data[at - 32 : at]
        records.append(msgpack.unpackb(packed))
    return records, head.hex()


def test_the_ledger_has_what_grading_needs(user, anthropic):
    user.write("gone", "x")
    user.write("same", "x")
    user.make_repository()
    call = bash("printf new > made; ln -s made link; rm gone; echo out; attempt keyring")
    done = anthropic.reply(call).reply("ok").run(user, "the task")

    (path,) = user.ledgers()
    records, head = read_ledger(path.read_bytes())
    assert path.stat().st_mode & 0o777 == 0o600 and head in done.stderr
    assert records == user.records() and [x["seq"] for x in records] == list(range(len(records)))
    header, end = records[0], records[-1]
    assert header["policy_hash"] == blake(msgpack.packb(header["policy"])).hex()
    assert {"namespaces", "seccomp"} <= set(header["layers"])
    assert header.items() >= {
        "version": 1, "run": path.stem, "parent": None, "mode": "agent", "task": "the task",
        "model": "anthropic/test-model", "workspace": str(user.ws), "secrets": ["vendor-key"],
    }.items()  # fmt: skip
    of_call = [x for x in records if x.get("effect") == "shell.run" and x["type"] != "output"]
    request, decision, denial, result = of_call
    assert (request["origin"], request["turn"], request["call"]) == ("agent", 1, "c0-0")
    assert (decision["action"], decision["handler"]) == ("allow", "local")
    assert decision["rule"] == header["policy"]["rules"][0]
    assert (denial["layer"], denial["request"]) == ("seccomp", request["seq"])
    assert result["streams"]["stdout"] == {"length": 10, "hash": blake(b"out\nEPERM\n").hex()}
    assert result["value"]["exit_code"] == 1 and result["duration_ms"] >= 0
    assert end["changes"] == [
        {"path": "gone", "deleted": True},
        {"path": "link", "link": "made"},
        {"path": "made", "size": 3, "hash": blake(b"new").hex()},
    ]
    assert end["changes_complete"] and end["artifact"] == blake(msgpack.packb(end["changes"])).hex()
    assert end["totals"].items() >= {"effects": 4, "denials": 1, "output_tokens": 10}.items()


@pytest.mark.parametrize("version", [2, 4])
def test_deletions_are_found_in_each_index_format(user, version):
    for name in ("dir/aaa", "dir/aab", "moved/file", "before"):
        user.write(name, "x")
    user.make_repository()
    user.outside(f"git update-index --index-version {version}; git pack-refs --all")

    user.inside("rm dir/aab; mv moved there")

    records = user.records()
    changes = {x["path"]: "deleted" in x for x in records[-1]["changes"]}
    assert changes == {"dir/aab": True, "moved/file": True, "there/file": False}
    assert records[0]["git_commit"] == user.outside("git rev-parse HEAD").strip()


@pytest.mark.parametrize(
    "script, expected",
    [
        ("rm -rf ./* .git/*", {"top": True, "a/one": True, "a/in/two": True, "b/in/three": True}),
        ("mv a c; touch c/new", {"a/one": True, "a/in/two": True, "c/one": False,
                                 "c/in/two": False, "c/new": False}),
        ("rm -r a; mv b a", {"a/one": True, "a/in/two": True, "b/in/three": True,
                             "a/in/three": False}),
        ("mv b c; ln -s c b", {"b": False, "b/in/three": True, "c/in/three": False}),
        ("rm top; mkdir top; chmod 700 a", {"top": True}),
    ],
)  # fmt: skip
def test_a_complete_list_has_what_git_does_not_track(user, script, expected):
    user.make_repository()
    for name in ("top", "a/one", "a/in/two", "b/in/three"):
        user.write(name, "x")

    user.jailed(script)

    end = user.records()[-1]
    assert {x["path"]: "deleted" in x for x in end["changes"]} == expected
    assert end["changes_complete"]


def test_a_list_is_not_complete_after_a_large_workspace_has_shrunk(user):
    user.outside("mkdir many; cd many; touch $(seq 2500)")
    user.inside("rm -r many")
    assert user.records()[-1]["changes_complete"] is False


def test_exec_says_when_it_did_not_look_everywhere(user):
    user.outside("touch $(seq 2500)")
    user.inside("true")
    assert user.records()[-1]["changes_complete"] is False

    assert user.effects().finish() == 0
    assert user.records()[-1]["changes_complete"] is True


def test_the_test_vector_stays_readable(user):
    vector = json.loads((TOP / "proto/vectors.json").read_text())["ledger"]
    path = user.write("vector", bytes.fromhex("".join(vector["hex"])))

    assert read_ledger(path.read_bytes()) == (vector["records"], vector["head"])
    assert user.records(path) == vector["records"]
    assert vector["head"] in user.ezaf("trace", path).stderr


def test_trace_finds_a_run(user):
    assert "there is no run" in user.ezaf("trace").stderr
    user.inside("echo first")
    user.inside("echo second")

    assert "| second" in user.ezaf("trace").stdout
    assert "| first" in user.ezaf("trace", user.ledgers()[0].stem[:-1]).stdout
    assert "2 runs start with 2" in user.ezaf("trace", "2").stderr


def test_trace_tells_damage_from_a_torn_tail(user):
    user.inside("echo hello")
    whole = user.ledgers()[0].read_bytes()

    torn = user.ezaf("trace", user.write("torn", whole[:-5]))
    assert (
        torn.returncode == 0 and "stops inside a record" in torn.stderr and "hello" in torn.stdout
    )
    damaged = user.ezaf("trace", user.write("damaged", whole.replace(b"hello\n", b"jello\n")))
    assert damaged.returncode == 1 and "record 3 is damaged" in damaged.stderr
    assert "decision" in damaged.stdout and "jello" not in damaged.stdout
    assert "not an EZAF ledger" in user.ezaf("trace", user.write("text", "some text")).stderr
    assert "newer EZAF" in user.ezaf("trace", user.write("new", b"EZAFLOG\x02")).stderr


def test_a_ledger_is_never_overwritten(user):
    path = user.write(user.root / "ledger", "")
    user.inside("true", "--ledger", path)
    before = path.read_bytes()

    done = user.jailed("touch ran", "--ledger", path)

    assert done.returncode == 125 and "never overwritten" in done.stderr
    assert path.read_bytes() == before and path.stat().st_mode & 0o777 == 0o600


def test_no_effect_runs_unrecorded(user):
    command = f"touch ran #{'x' * 9000}"
    done = user.call("prlimit", "--fsize=8000", "ezaf", "exec", "--", "sh", "-c", command)

    assert done.returncode == 125 and "cannot write the ledger" in done.stderr
    assert not (user.ws / "ran").exists() and not of_type(user.records(), "request")
    user.inside(command)
    assert (user.ws / "ran").exists()
