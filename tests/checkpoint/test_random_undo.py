"""Whatever a run does to files and to git, an undo leads back, and --redo forward again."""

import random
import re

import pytest

from support.checkpoints import direct, undo, whole

NAMES = ["a", "a.b", "a/x", "a/x/y", "a/z", "b", "b/x", "c d", "e"]
COMMANDS = [
    "echo {n} > {p}", "echo {n} >> {p}", "mkdir -p {p}", "rm -rf {p}", "mv {p} {q}",
    "cp -r {p} {q}", "ln -s {q} {p}", "ln {p} {q}", "chmod 7{m}0 {p}", "touch {p}",
    "git add -A", "git commit -qm {n}", "git stash -qu", "git checkout -qb b{n}",
    "git reset -q --hard", "git clean -qfdx", "git gc -q --prune=now", "git rm -rqf {p}",
]  # fmt: skip


def script(chance, count):
    def command():
        p, q = (f"'{name}'" for name in chance.sample(NAMES, 2))
        n, m = chance.randrange(10**6), chance.randrange(8)
        return chance.choice(COMMANDS).format(p=p, q=q, n=n, m=m)

    return "set +e; " + "; ".join(command() for _ in range(count)) + "; true"


def state(host, within=None):
    """An undo keeps the objects that the run added, and an index that says the same."""
    spare = re.compile(r"\.git/objects/(..|pack)(/|$)")
    found = {
        path: entry
        for path, entry in whole(host.ws).items()
        if path != ".git/index" and (within is None or path in within or not spare.match(path))
    }
    return found | {"index": host.outside("git ls-files -s")}


@pytest.mark.parametrize(
    "seed", [n if n < 20 else pytest.param(n, marks=pytest.mark.full) for n in range(200)]
)
def test_back_and_forth(once, seed):
    chance = random.Random(seed)
    once.make_repository()
    once.outside(script(chance, 40))
    before = state(once)
    direct(once, script(chance, 30))
    after = state(once)

    undo(once)
    assert state(once, before) == before
    undo(once, "--redo")
    assert state(once, after) == after
