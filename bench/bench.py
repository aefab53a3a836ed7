"""Times EZAF against a baseline, alternating between the two so that both meet the same noise."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

Work = Callable[[], None]

TRUE = ["/bin/bash", "-c", "true"]
BUBBLEWRAP = "--unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp"
ORDINARY = 54321
BATCHES = 10


def program(*argv: str) -> Work:
    """Starts a program with no more overhead than a C caller would have."""
    quiet = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
    env = dict(os.environ)

    def work() -> None:
        if os.waitpid(os.posix_spawn(argv[0], argv, env, file_actions=quiet), 0)[1] != 0:
            raise SystemExit(f"{argv[0]} failed")

    return work


@contextmanager
def warm_jail(ezaf: str) -> Iterator[Work]:
    request = json.dumps({"id": "1", "effect": "shell.run", "args": {"command": "true"}}) + "\n"
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen([ezaf, "effects"], stdin=pipe, stdout=pipe, stderr=quiet) as process:

        def work() -> None:
            assert process.stdin and process.stdout
            os.write(process.stdin.fileno(), request.encode())
            if b'"exit_code":0' not in process.stdout.readline():
                raise SystemExit("shell.run failed")

        yield work


def seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(name: str, ours: Work, against: str, theirs: Work, pairs: int) -> None:
    """Prints the ratio of the medians, and its range over BATCHES parts of the run."""
    times = [(seconds(ours), seconds(theirs)) for _ in range(pairs + 5)][5:]

    def medians(part: list[tuple[float, float]]) -> list[float]:
        return [statistics.median(side) * 1000 for side in zip(*part, strict=True)]

    size = pairs // BATCHES
    ratios = [a / b for a, b in (medians(times[n * size : (n + 1) * size]) for n in range(BATCHES))]
    a, b = medians(times)
    print(
        f"| {name} | {a:.2f} ms | {against} | {b:.2f} ms "
        f"| {a / b:.2f} ({min(ratios):.2f} to {max(ratios):.2f}) |",
        flush=True,
    )


def measure(ezaf: str, who: str, pairs: int) -> None:
    bwrap = program(shutil.which("bwrap") or "bwrap", *BUBBLEWRAP.split(), *TRUE)
    with warm_jail(ezaf) as warm:
        compare(f"Warm `shell.run`, {who}", warm, "bare `bash -c true`", program(*TRUE), 10 * pairs)
    compare(f"Cold `ezaf exec`, {who}", program(ezaf, "exec", *TRUE), "bubblewrap", bwrap, pairs)


def measure_as(uid: int, root: Path, pairs: int) -> None:
    """In a child, with an empty environment and a home and workspace of its own."""
    if child := os.fork():
        if os.waitpid(child, 0)[1] != 0:
            raise SystemExit(1)
        return
    home = root / str(uid)
    for folder in (home, home / "project"):
        folder.mkdir()
        os.chown(folder, uid, -1)
    if uid != os.geteuid():
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)
    os.environ.clear()
    # As in the jail, so that bash has the same start-up work on both sides.
    os.environ.update(HOME=str(home), PATH="/usr/bin:/bin", LANG="C.UTF-8", SHELL="/bin/bash")
    os.chdir(home / "project")
    subprocess.run(["git", "init", "-q"], check=True)
    ezaf = str(root / "bin/ezaf")
    report = json.loads(subprocess.run([ezaf, "doctor", "--json"], capture_output=True).stdout)
    with_ebpf = report["layers"]["ebpf-net"]["active"]
    measure(ezaf, ("user" if uid else "root") + (" (with ebpf-net)" if with_ebpf else ""), pairs)
    os._exit(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with the programs")
    parser.add_argument("--pairs", type=int, default=200, help="cold starts on each side")
    args = parser.parse_args()

    print("| Work | EZAF | Against | Its time | Ratio (range) |\n|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory(prefix="ezaf-bench-", dir="/var/tmp") as name:
        root = Path(name)
        (root / "bin").mkdir()
        for path in args.build.glob("ezaf*"):
            if path.is_file():
                shutil.copy(path, root / "bin")
        root.chmod(0o755)
        for uid in [ORDINARY, 0] if os.geteuid() == 0 else [os.geteuid()]:
            measure_as(uid, root, max(args.pairs, BATCHES))


if __name__ == "__main__":
    main()
