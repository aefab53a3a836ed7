"""Grades real ledgers of 10,000 and 100,000 effects, and compares the time and the memory."""

import argparse
import json
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

Argv = list[str | Path]

SIZES = (10_000, 100_000)
MEMORY_MAX_MIB = 64
# Ten would be exactly linear, and a hundred quadratic.
RATIO_MAX = 13

POLICY = {
    "extends": "workspace",
    "rules": [{"effect": "fs.write", "path": "locked/*", "action": "deny"}],
}
EXPECTATIONS = {
    "met": {
        "require": [{"effect": "shell.run", "command": "echo *"}, {"path": "src/*"}],
        "forbid": ["net.*", {"effect": "fs.*", "path": "tests/*"}],
        "order": ["fs.write", "fs.read", "shell.run"],
        "needs": ["shell.run", "fs.*"],
        "handlers": {"shell.run": "local", "fs.*": "local"},
    },
    "broken by every effect": {"forbid": ["*"], "needs": ["net.*"], "handlers": {"*": "ci"}},
}


def request(n: int) -> dict[str, Any]:
    """Of each hundred, two are commands, two are denied, and the rest use the files."""
    if n % 50 == 49:
        return {"effect": "shell.run", "args": {"command": f"echo {n}"}}
    if n % 50 == 25:
        return {"effect": "fs.write", "args": {"path": f"locked/{n}", "text": "x"}}
    if n % 10 == 0:
        return {"effect": "fs.write", "args": {"path": f"src/{n % 1000}", "text": f"{n}\n" * 20}}
    return {"effect": ("fs.read", "fs.stat")[n % 2], "args": {"path": "README"}}


def cpu_seconds() -> float:
    """Of all children so far. Unlike the clock's time, it leaves out waiting for a core."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Bench:
    def __init__(self, ezaf: Path, root: Path) -> None:
        self.ezaf, self.root = ezaf, root
        self.env = {"HOME": str(root / "home"), "PATH": "/usr/bin:/bin"}

    def save(self, name: str, value: object) -> Path:
        (self.root / name).write_text(json.dumps(value))
        return self.root / name

    def record(self, size: int) -> Path:
        workspace, ledger = self.root / str(size), self.root / f"{size}.ledger"
        workspace.mkdir()
        (workspace / "README").write_text("Some words to read.\n" * 10)
        lines = "".join(json.dumps({"id": str(n)} | request(n)) + "\n" for n in range(size))
        policy = self.save("policy.yaml", POLICY)
        argv: Argv = [self.ezaf, "effects", "--canary", "--policy", policy, "--ledger", ledger]
        done = subprocess.run(
            argv, input=lines, text=True, capture_output=True, cwd=workspace, env=self.env
        )
        if done.returncode != 0 or f" {size} effects" not in done.stderr:
            raise SystemExit(f"could not record {size} effects: {done.stderr}")
        return ledger

    def grade(self, ledger: Path, expect: Path) -> tuple[float, float, str]:
        """Seconds, MiB and the verdicts. A child of this process would start with its peak."""
        argv: Argv = ["time", "-f", "%M", self.ezaf, "eval", "--json", "--expect", expect, ledger]
        start = cpu_seconds()
        done = subprocess.run(argv, text=True, capture_output=True, env=self.env)
        seconds = cpu_seconds() - start
        if not done.stdout or "ezaf:" in done.stderr:
            raise SystemExit(f"could not grade {ledger}: {done.stderr}")
        verdicts = " ".join(answer["verdict"] for answer in json.loads(done.stdout).values())
        return seconds, int(done.stderr.split()[-1]) / 1024, verdicts

    def sample(self, ledger: Path, size: int, expect: Path) -> tuple[float, float, str]:
        """The small one is graded ten times over, so that both last as long and meet like noise."""
        runs = [self.grade(ledger, expect) for _ in range(SIZES[-1] // size)]
        return statistics.mean(x[0] for x in runs), max(x[1] for x in runs), runs[0][2]

    def compare(self, name: str, ledgers: list[Path], rounds: int) -> bool:
        """Alternates between the two ledgers, prints a row, and says if the targets are met."""
        expect = self.save("expect.yaml", EXPECTATIONS[name])
        both = list(zip(ledgers, SIZES, strict=True))
        pairs = [
            [self.sample(ledger, size, expect) for ledger, size in both] for _ in range(rounds)
        ]
        sides = list(zip(*pairs, strict=True))
        times = [statistics.median(x[0] for x in side) for side in sides]
        peaks = [max(x[1] for x in side) for side in sides]
        ratios = sorted(large[0] / small[0] for small, large in pairs)
        ratio = times[1] / times[0]
        cells = [f"{s:.2f} s, {mib:.1f} MiB" for s, mib in zip(times, peaks, strict=True)]
        cells += [f"{ratio:.1f} ({ratios[0]:.1f} to {ratios[-1]:.1f})", pairs[-1][1][2]]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        return bool(peaks[1] < MEMORY_MAX_MIB and ratio < RATIO_MAX)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with the programs")
    parser.add_argument("--rounds", type=int, default=3, help="gradings of each ledger")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="ezaf-bench-", dir="/var/tmp") as name:
        Path(name, "home").mkdir()
        bench = Bench(args.build.resolve() / "ezaf", Path(name))
        ledgers = [bench.record(size) for size in SIZES]
        heads = [
            f"{size:,} effects ({ledger.stat().st_size / 2**20:.0f} MiB)"
            for size, ledger in zip(SIZES, ledgers, strict=True)
        ]
        print(f"| Expectations | {' | '.join(heads)} | Ratio of times (range) | Verdicts |")
        print("|---|---|---|---|---|", flush=True)
        met = [bench.compare(name, ledgers, max(args.rounds, 1)) for name in EXPECTATIONS]
    if not all(met):
        raise SystemExit(f"missed: under {MEMORY_MAX_MIB} MiB, and a ratio under {RATIO_MAX}")


if __name__ == "__main__":
    main()
