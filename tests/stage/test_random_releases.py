"""Whatever a run and its user do, and whenever a release is killed, no work is lost."""

import random
import time

import pytest

from support.stages import stage

NAMES = ["a", "b", "c d", "e/f", "e/g", "new"]
EDITS = ["echo {w} >> {p}", "sed -i '{line}s/$/ {w}/' {p}", "echo {w} > {p}", "rm -f {p}"]
GIT = ["git add {p}", "git commit -qm some", "git commit -qam all", "git stash -q"]
OF_THE_RUN = [
    "mv {p} {q}", "chmod +x {p}", "git stash pop -q", "git checkout -qb b{line}",
    "git checkout -q main", "git merge -q main", "git reset -q", "git gc -q",
]  # fmt: skip
WORDS = "grep -aoh 'w[0-9]\\{9\\}'"
IN_FILES = f"{WORDS} -r --exclude-dir=.git . || true"
ANYWHERE = f"""{IN_FILES}
git rev-list --objects --no-object-names --indexed-objects --all $(git stash list --format=%H) |
git cat-file --batch | {WORDS} || true"""


def script(chance, commands, count):
    def command():
        p, q = (f"'{name}'" for name in chance.sample(NAMES, 2))
        word, line = f"w{chance.randrange(10**9):09}", chance.randrange(1, 40)
        return chance.choice(commands).format(p=p, q=q, w=word, line=line)

    return "; ".join(["set +e", *(command() for _ in range(count)), "true"])


def words(host, where, folder=None):
    return set(host.outside(where, cwd=folder or host.ws).split())


@pytest.mark.parametrize(
    "seed", [n if n < 12 else pytest.param(n, marks=pytest.mark.full) for n in range(800)]
)
def test_no_version_is_lost(once, seed):
    chance = random.Random(seed)
    for name in NAMES[:-1]:
        once.write(name, "".join(f"{n}\n" for n in range(40)))
    once.make_repository()
    once.outside(script(chance, EDITS + GIT, 6))
    start = words(once, ANYWHERE)
    run = stage(once, "touch ran; " + script(chance, EDITS[:2] * 2 + EDITS + GIT + OF_THE_RUN, 12))
    staged = words(once, ANYWHERE, once.home / ".local/state/ezaf/stages" / run / "tree/work")
    once.outside(script(chance, EDITS[:2] * 3 + EDITS + GIT, chance.randrange(4)))
    here = words(once, ANYWHERE)
    # All but what the run itself deleted.
    users = here - (start - staged)

    killed = once.start("release", run)
    time.sleep(chance.uniform(0, 0.4))
    killed.kill()
    killed.communicate()
    assert users <= words(once, ANYWHERE)
    done = once.ezaf("release", run)

    assert users <= words(once, ANYWHERE), done.stderr
    if done.returncode == 0:
        assert staged - start <= words(once, ANYWHERE), done.stderr
    else:
        assert "cannot release" in done.stderr
