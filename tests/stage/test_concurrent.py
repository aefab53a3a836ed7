"""A release among other things that write to the workspace."""

import fcntl
import os

import pytest

from support.host import until
from support.stages import refused, release, stage


def test_a_release_waits_for_another(user):
    run = stage(user, "echo jail > file")
    held = os.open(user.ws, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    waiting = user.start("release", run)
    assert b"waiting for another release or undo" in waiting.stderr.readline()
    assert not (user.ws / "file").exists()
    os.close(held)
    assert waiting.wait(20) == 0 and (user.ws / "file").read_text() == "jail\n"


def test_two_releases_at_once_do_not_mix_their_files(user):
    runs = [stage(user, f"for n in $(seq 300); do echo {word} > $n; done") for word in "ab"]
    started = [user.start("release", run) for run in runs]
    for process in started:
        process.communicate()
    assert sorted(process.returncode for process in started) == [0, 1]
    assert len({path.read_text() for path in user.ws.iterdir()}) == 1


@pytest.mark.parametrize(
    ("script", "name"), [("echo jail > old", "old"), ("rm old", "old"), ("echo jail > new", "new")]
)
def test_a_save_after_the_last_check_is_kept(user, script, name):
    user.write("old", "base\n")
    user.make_repository()
    run = stage(user, script + "; git add -A; git commit -qm jail")
    # Git waits on this as it moves the branch, which comes between that check and the files.
    log = user.ws / ".git/logs/refs/heads/main"
    log.unlink()
    user.outside(f"mkfifo {log}")
    releasing = user.start("release", run)
    until(lambda: (user.ws / ".git/refs/heads/main.lock").exists())
    user.write(name, "user\n")
    log.read_bytes()

    assert f"{name} changed just now" in releasing.communicate()[1].decode()
    assert releasing.returncode == 1 and (user.ws / name).read_text() == "user\n"
    assert {path.name for path in user.ws.iterdir()} == {".git", "old", name}


def test_a_file_that_is_open_for_writing_is_not_replaced(user):
    user.write("log", "base\n")
    run = stage(user, "echo jail > log")
    with open(user.ws / "log", "a"):
        assert "has log open for writing" in refused(user, run)
    release(user, run)
    assert (user.ws / "log").read_text() == "jail\n"
