"""A run does anything, is perhaps killed, and is undone: no version that the user wrote is lost."""

import itertools
import random
import time

import pytest

from support.checkpoints import undo, whole
from support.host import alive, descendants, until

FILES = ["a", "b", "src/c", "src/deep/d", "notes e", "ignored.db"]
# How the user leaves what they have just written.
KEEPING = ["true", "git add -f {p}", "git add -f {p}; git commit -qm mine", "git stash -qa"]
COMMANDS = [
    "echo agent > {p}", "echo agent >> {p}", "rm -rf {p}", "mv {p} {q}", "rm -rf src",
    "ln -sf {q} {p}", "chmod 600 {p}", "git add -A", "git commit -qam agent", "git stash clear",
    "git reset -q --hard", "git reset -q --hard HEAD~", "git clean -qfdx", "git checkout -qb other",
    "git reflog expire --expire=now --all; git gc -q --prune=now", "rm -rf ./* .git", "sleep 0.02",
]  # fmt: skip
EVERYWHERE = """
    grep -rh --exclude-dir=.git mine- . || true
    git grep -h --cached mine- || true
    git grep -h mine- $(git rev-list --all --reflog) || true
"""
# What is written sooner than this after a kill may be the run's own.
AFTER_A_KILL = 0.3


def versions(host):
    return set(host.outside(EVERYWHERE).split())


def work(host, chance, numbers):
    """Each version takes the last one's place, so many are only in the index or a stash."""
    for _ in range(10):
        path = chance.choice(FILES)
        host.write(path, f"mine-{next(numbers)}\n")
        host.outside(chance.choice(KEEPING).format(p=f"'{path}'"))


def script(chance):
    picks = [(chance.choice(COMMANDS), chance.sample(FILES, 2)) for _ in range(12)]
    return "; ".join(command.format(p=f"'{p}'", q=f"'{q}'") for command, (p, q) in picks)


def kill_after(process, seconds):
    time.sleep(seconds)
    below = descendants(process.pid)
    process.kill()
    process.wait()
    until(lambda: not any(map(alive, below)))


def run(host, chance):
    """Returns whether it was killed."""
    command = f"echo begun; {script(chance)}; true"
    process = host.start("exec", "--checkpoint", "--", "bash", "-c", command)
    assert process.stdout.readline() == b"begun\n"
    if chance.random() < 0.5:
        kill_after(process, chance.uniform(0, 0.05))
        time.sleep(AFTER_A_KILL)
    process.communicate()
    return process.returncode < 0


def edit_afterwards(host, chance, numbers):
    """Returns the file, what it held if it was there, and the line that was added."""
    path = host.ws / chance.choice([*FILES, "new"])
    if path.is_symlink() or path.is_dir() or not path.parent.is_dir():
        path = host.ws / "new"
    was, line = path.read_text() if path.exists() else None, f"mine-{next(numbers)}"
    mode = path.stat().st_mode if path.exists() else 0o644
    host.write(path, f"{was or ''}{line}\n", mode)
    return path, was, line


@pytest.mark.parametrize(
    "seed", [n if n < 12 else pytest.param(n, marks=pytest.mark.full) for n in range(1000)]
)
def test_every_version_of_the_users_survives(once, seed):
    chance, numbers = random.Random(seed), itertools.count()
    once.make_repository()
    once.write(".git/info/exclude", "*.db\n")
    work(once, chance, numbers)
    before = versions(once)
    killed = run(once, chance)
    path, was, line = edit_afterwards(once, chance, numbers)
    if chance.random() < 0.5:
        kill_after(once.start("undo", "--yes"), chance.uniform(0, 0.03))

    untouched = whole(once.ws)
    done = once.ezaf("undo", "--yes")

    assert line in path.read_text().split()
    if done.returncode != 0:
        assert "nothing was changed" in done.stderr and whole(once.ws) == untouched, done.stderr
        path.unlink() if was is None else path.write_text(was)
        done = once.ezaf("undo", "--yes")
    assert done.returncode == 0, done.stderr
    # After a kill, nothing tells whether the run had changed the file that the user then edited.
    if killed and "left out as yours" in done.stderr and not before <= versions(once):
        undo(once, "--all")
    assert before and before <= versions(once)
    once.outside("git fsck --no-dangling")
