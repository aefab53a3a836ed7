"""Nothing that a model says, or that a command prints or names, is a command to a CI runner."""

import json
import os
import pty
import re
import subprocess

import pytest

from support.vendor import bash

PLANTED = (
    "::error::planted\n \u00a0::add-mask::planted\nx\r::warning::planted\nsee ###[error]planted\n"
    "\x1b[0Ksection_start:1:planted\r\x1b[0K\n"
)
# Files, and repositories that EZAF warns of, with such names.
NAMES = (
    r"for x in $'a\n::error::planted' '##[error]planted'; do "
    'mkdir -p "$x/.git"; cp planted "$x"; done'
)


def commands_in(log):
    lines = re.split("[\r\n]", log)
    return [x for x in lines if re.search(r"^\s*::|##\[|section_(start|end):\d", x)]


def assert_inert(log):
    assert "planted" in log and commands_in(log) == []


def on_a_terminal(host, *args, **options):
    ours, theirs = pty.openpty()
    process = host.start(*args, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs, **options)
    os.close(theirs)
    log = b""
    with open(ours, "rb", 0) as terminal, pytest.raises(OSError, match="Input/output"):
        while True:
            log += terminal.read(65536)
    assert process.wait(30) == 0, log
    return log.decode()


@pytest.fixture
def job(user):
    user.write("planted", PLANTED)
    user.make_repository()
    user.env["GITHUB_ACTIONS"] = "true"
    return user


def test_the_planted_text_is_made_of_commands():
    assert len(commands_in(PLANTED)) == 5


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_run_and_all_that_print_it(job, anthropic, flags):
    anthropic.reply(PLANTED, bash(f"cat planted; {NAMES}")).reply(PLANTED)

    done = anthropic.run(job, "--stage", *flags, "go")

    assert_inert(done.stdout + done.stderr)
    for command in (["trace"], ["replay"], ["diff"], ["release", "--yes"]):
        done = job.ezaf(*command, *flags)
        assert_inert(done.stdout + done.stderr)
    for command in (["export", "--format", "atif"], ["report"]):
        assert_inert(job.ezaf(*command).stdout)


def test_warnings(job):
    done = job.jailed(NAMES)

    assert_inert(done.stderr)


def test_json_keeps_its_value(job, anthropic):
    done = anthropic.reply(PLANTED).run(job, "--json", "go")

    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert "".join(x["text"] for x in events if x["type"] == "output") == PLANTED


def test_a_terminal_in_a_container_that_lacks_the_jobs_variables(job, anthropic):
    del job.env["GITHUB_ACTIONS"]
    anthropic.reply(PLANTED, bash("cat planted; cp planted copy")).reply(PLANTED)

    assert_inert(on_a_terminal(job, "run", *anthropic.flags, "--stage", "go", env=anthropic.env))
    for command in ("trace", "replay", "diff"):
        assert_inert(on_a_terminal(job, command))


@pytest.mark.parametrize("variable", ["GITHUB_ACTIONS", "GITLAB_CI"])
def test_exec_escapes_in_a_job_and_says_so(user, anthropic, variable):
    user.write("planted", PLANTED)
    assert user.inside("cat planted") == PLANTED

    # With a key about, `ezaf` starts again in a clean environment.
    done = user.jailed("cat planted; cat planted >&2", env=anthropic.env | {variable: "true"})

    assert_inert(done.stdout)
    assert_inert(done.stderr)
    assert done.stderr.count(f"redirect it to a file, or unset {variable}") == 1


@pytest.mark.parametrize("merged", [False, True])
def test_a_command_in_pieces(job, merged):
    script = (
        'out() { printf -- "$1"; sleep 0.05; }; err() { out "$1" >&2; };'
        r"out '#'; err '#'; out '[error]planted\n'; out :; err x; out ':error::planted\n';"
        r"out x; err '\n'; out '::error::planted\n'"
    )

    done = job.jailed(script, stderr=subprocess.STDOUT if merged else subprocess.PIPE)

    assert_inert(done.stdout)


def test_a_file_gets_the_exact_bytes(job):
    job.outside(
        "ezaf exec --stage -- sh -c 'tee copy < planted' > ../out; ezaf diff > ../patch;"
        "git apply ../patch; cmp planted ../out; cmp planted copy"
    )


def test_an_escaped_patch_does_not_apply(job):
    job.inside("cp planted copy", "--stage")

    done = job.call("bash", "-c", "ezaf diff | git apply")

    assert done.returncode != 0 and "redirect it to a file" in done.stderr
    assert not (job.ws / "copy").exists()


def test_a_batch(job):
    task = {"name": "a", "workspace": "ws", "wrap": ["bash", "-c", f"cat planted; {NAMES}"]}
    task["check"] = "cat planted; false"
    tasks = job.write(job.root / "tasks.jsonl", json.dumps(task))

    for at, flags in enumerate([[], ["--json"], ["--junit", "-"]]):
        done = job.ezaf("batch", tasks, "--out", job.root / f"out{at}", *flags)
        assert done.returncode == 1 and commands_in(done.stdout + done.stderr) == []
