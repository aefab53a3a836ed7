"""What a checkpoint adds to a run, beside `git status --ignored` on the same files."""

import os
import subprocess
from pathlib import Path

from rig import Rig, program, timed
from table import Measure, alternate, compare

AGAINST = "`git status --ignored`"


def fill(count: int) -> None:
    """Fifteen small files to a folder, all different and all committed."""
    for number in range(count):
        folder = Path(f"part{number // 15 % 50}/module{number // 15}")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.c").write_text(f"int value{number};\n" * 20)
    git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.invalid"]
    for words in (["add", "."], ["-c", "gc.auto=0", "commit", "-qm", "all"], ["gc", "-q"]):
        subprocess.run([*git, *words], check=True)
    os.sync()


def added(rig: Rig, script: str, checkpoints: int) -> Measure:
    """For each checkpoint, beyond the same run without any."""
    kept = timed(program(rig.ezaf, "exec", "--checkpoint", "sh", "-c", script))
    plain = timed(program(rig.ezaf, "exec", "true"))
    return lambda: (kept() - plain()) / checkpoints


def measure(rig: Rig, count: int) -> None:
    count = count if rig.effort >= 1 else rig.times(count)
    fill(count)
    status = timed(program("git", "status", "--ignored"))
    among = f"among {count:,} files ({rig.who})"
    first = alternate(added(rig, "true", 1), status, 1, warm_up=0)
    compare(f"The first checkpoint {among}", AGAINST, first, "ms")
    for what, script in (("no change", "true"), ("one change", "echo x >> part0/module0/file0.c")):
        pairs = alternate(added(rig, script, 2), status, rig.times(10))
        compare(f"A checkpoint {among}, {what}", AGAINST, pairs, "ms", "4")


def checkpoints(rig: Rig) -> None:
    measure(rig, 30_000)


def checkpoints_large(rig: Rig) -> None:
    measure(rig, 300_000)
