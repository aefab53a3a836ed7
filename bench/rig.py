"""A user's machine for the benchmarks, and the ways to run and watch programs on it."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
KEY = "sk-made-up-for-the-benchmark"

Work = Callable[[], object]


class Rig:
    """Makes this process a user with an empty environment, a new home and a new repository."""

    def __init__(self, root: Path, uid: int, effort: float) -> None:
        self.effort, self.ezaf = effort, str(root / "bin/ezaf")
        self.home = root / f"home-{os.getpid()}"
        self.home.mkdir()
        if uid != os.geteuid():
            os.chown(self.home, uid, uid)
            os.setgroups([])
            os.setgid(uid)
            os.setuid(uid)
        self.who = "user" if uid else "root"
        os.environ.clear()
        # As in the jail, so that bash has the same start-up work on both sides.
        os.environ.update(
            HOME=str(self.home), PATH="/usr/bin:/bin:/usr/sbin", LANG="C.UTF-8", SHELL="/bin/bash"
        )
        self.enter_repository("project")

    def enter_repository(self, name: str) -> Path:
        subprocess.run(["git", "init", "-q", self.home / name], check=True)
        os.chdir(self.home / name)
        return self.home / name

    def times(self, usual: int) -> int:
        return max(round(usual * self.effort), 2)


def program(*argv: str, env: dict[str, str] | None = None) -> Work:
    """Runs a program with no more overhead than a C caller would have, and drops its output."""
    path, log = shutil.which(argv[0], path=(env or os.environ)["PATH"]), Path.home() / "log"
    files = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        (os.POSIX_SPAWN_OPEN, 2, log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600),
    ]
    environment = env or dict(os.environ)

    def work() -> None:
        pid = os.posix_spawn(path or argv[0], argv, environment, file_actions=files)
        if os.waitpid(pid, 0)[1] != 0:
            raise SystemExit(f"{' '.join(argv)} failed:\n{log.read_text()[-2000:]}")

    return work


def timed(work: Work) -> Callable[[], float]:
    """In milliseconds."""

    def measure() -> float:
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) * 1000

    return measure


def tree(pid: int) -> Iterator[int]:
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(FileNotFoundError):
            for child in children.read_text().split():
                yield from tree(int(child))


def mebibytes(path: str, field: str) -> float:
    lines = Path(path).read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def memory(pid: int) -> float:
    """Of a process and all below it, with shared pages divided. Only root may see how they are."""
    name, field = ("status", "VmRSS:") if os.geteuid() else ("smaps_rollup", "Pss:")
    total = 0.0
    for each in tree(pid):
        with suppress(ProcessLookupError, FileNotFoundError):
            total += mebibytes(f"/proc/{each}/{name}", field)
    return total


def peak_memory(pid: int) -> float:
    """The sum of the most that each has had resident."""
    return sum(mebibytes(f"/proc/{each}/status", "VmHWM:") for each in tree(pid))
