"""What a run writes outside its workspace: the model is told, and the user gets a copy."""

import os
import re
from pathlib import Path

from support.service import Service
from support.vendor import bash


def kept(stderr):
    """The files in the folder that the run names at its end, by their paths in the jail."""
    folder = Path(re.search(r"are kept in (\S+)", stderr)[1])
    return {"/" / path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}


def test_the_effect_says_so_and_the_files_are_kept(host):
    effects = host.effects()
    report, tool, config = host.home / "report.md", host.root / "dist/bin/x", host.home / ".x/conf"

    assert "hint" not in effects.sh("mkdir -p ../dist/bin")
    assert str(report) in effects.sh("echo found >~/report.md")["hint"]
    hint = effects.sh("head -c 2500000 /dev/urandom | tee x >../dist/bin/x; chmod +x ../*/*/x")
    assert str(host.root / "dist") in hint["hint"] and "report" not in hint["hint"]
    assert "hint" not in effects.sh("echo more >>~/report.md; ln -s /etc/passwd ~/link")
    assert str(config) in effects.value("fs.write", path="~/.x/conf", text="")["hint"]
    assert effects.finish() == 0

    files = kept(effects.process.stderr.read().decode())
    assert set(files) == {report, tool, config} and not report.exists()
    assert files[report].read_text() == "found\nmore\n"
    assert files[tool].read_bytes() == (host.ws / "x").read_bytes()
    assert [os.stat(files[path]).st_mode & 0o777 for path in (report, tool)] == [0o600, 0o700]


def test_caches_temporary_files_and_granted_paths_are_no_news(user):
    granted = user.mkdir(user.home / "granted")
    effects = user.effects("--rw", granted)
    folders = "/tmp/a /var/tmp/a ~/.cache/pip ~/.npm ~/go/pkg ~/__pycache__ ~/granted in"

    assert "hint" not in effects.sh(f"for x in {folders}; do mkdir -p $x; echo >$x/f; done")
    for path in ("/tmp/script.py", "~/.cache/x", "~/granted/x", "x"):
        assert "hint" not in effects.value("fs.write", path=path, text="x")
    assert effects.finish() == 0 and b"outside" not in effects.process.stderr.read()
    assert not (user.home / ".local/state/ezaf/outside").exists()


def test_what_is_too_large_to_keep_is_named(user):
    done = user.jailed("truncate -s 65M ~/big; echo small >~/small")

    assert (
        f"1 file(s) that the run left outside the workspace are lost, such as {user.home}/big"
        in done.stderr
    )
    assert set(kept(done.stderr)) == {user.home / "small"}


def test_the_agent_is_told_and_a_resume_keeps_both_versions(user, anthropic):
    anthropic.reply(("write", {"path": "~/report.md", "content": "first"}))
    anthropic.reply("Done.")
    first = anthropic.run(user, "report")
    assert "only in this jail" in anthropic.answers()[-1]

    anthropic.reply(bash("printf second >~/report.md"))
    anthropic.reply("Done.")
    second = user.ezaf("resume", user.runs()[0]["run"], "again", env=anthropic.env)

    assert "only in this jail" in anthropic.answers()[-1]
    copies = [kept(done.stderr)[user.home / "report.md"] for done in (first, second)]
    assert [copy.read_text() for copy in copies] == ["first", "second"]


def test_a_delegates_files_have_a_folder_of_their_own(user, anthropic):
    anthropic.reply(bash("printf child >~/notes"))
    anthropic.reply("Done.")
    policy = user.policy("default: allow")
    effects = user.effects(*anthropic.flags, *policy, env=anthropic.env)
    child = effects.value("agent.delegate", task="take notes")["run"]
    effects.sh("printf parent >~/notes")
    assert effects.finish() == 0

    files = kept(effects.process.stderr.read().decode())
    assert {str(path): copy.read_text() for path, copy in files.items()} == {
        f"{user.home}/notes": "parent",
        f"/{child}{user.home}/notes": "child",
    }


def test_through_a_service(user):
    workspace, flags = Service(user).add_user("ann")

    done = user.jailed("echo found >~/report.md", *flags, cwd=workspace)

    assert [copy.read_text() for copy in kept(done.stderr).values()] == ["found\n"]


def test_prune_deletes_the_copies(user):
    [copy] = kept(user.jailed("echo >~/report.md").stderr).values()

    assert user.ezaf("prune", "--keep", "0").returncode == 0
    assert not copy.exists() and not list(user.home.glob(".local/state/ezaf/outside/*"))
