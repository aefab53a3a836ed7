#!/usr/bin/env python3
"""
The second job: verifies what the first has left, and opens a pull request.
See docs/guide/ci.md.
"""

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import forge
import job

MODEL_KEYS = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENROUTER_API_KEY"]
MODEL_KEYS += ["GEMINI_API_KEY", "GOOGLE_API_KEY"]
# A forge runs these from a pushed branch, with its secrets, before anyone has reviewed them.
PIPELINES = [".github", ".gitlab", ".gitlab-ci.yml"]
LISTED_MAX = 50
AUTHOR = {"NAME": "EZAF", "EMAIL": "ezaf@noreply.invalid"}

Json = dict[str, Any]


def verify(out: Path) -> tuple[list[Json], Json]:
    """Returns the ledger's records and the bundle's review, once they and the result agree."""
    result = job.read_json(out / job.RESULT)
    if (result.get("outcome"), result.get("exit_code")) != ("done", 0):
        raise job.Refusal(
            f"the run is {result.get('outcome')}, with exit code {result.get('exit_code')}"
        )
    head = os.environ.get("EZAF_HEAD") or result.get("head")
    job.call("ezaf", "verify", out / job.LEDGER, f"--head={head}")
    lines = job.call("ezaf", "trace", "--json", out / job.LEDGER).split("\n")
    records = [json.loads(line) for line in lines]
    review = json.loads(job.call("ezaf", "diff", "--json", out / job.BUNDLE))
    if (records[-1]["type"], records[-1].get("artifact")) != ("release", review["artifact"]):
        raise job.Refusal("the bundle is not the one that the ledger names")
    if any(record["type"] == "leak" for record in records):
        raise job.Refusal("the ledger records a leaked secret")
    return records, review


def check_paths(paths: list[str]) -> None:
    more = os.environ.get("EZAF_PROTECT", "").split()
    if any(mark in name for name in more for mark in "*?,"):
        raise job.Refusal("EZAF_PROTECT takes files and folders with spaces between, not patterns")
    more = [name.lstrip("/") for name in [*more, os.environ.get("CI_CONFIG_PATH", "")]]
    for path in map(Path, paths):
        for name in filter(None, PIPELINES + more):
            if path.is_relative_to(name) or Path(name).is_relative_to(path):
                raise job.Refusal(
                    f"the run changed {path}, which a pipeline would run unreviewed. "
                    "Apply the bundle yourself, with `ezaf release`"
                )


def not_ignored(review: Json, clone: Path) -> list[str]:
    """The first job's caches and build output are changes too, to files that are not here."""
    paths = [f"./{change['path']}" for change in review["changes"]]
    argv = ["git", "check-ignore", "--stdin", "-z"]
    ignored = set(job.call(*argv, cwd=clone, input="\0".join(paths), fine=(0, 1)).split("\0"))
    return [path for path in paths if path not in ignored]


def apply(bundle: Path, review: Json, clone: Path, commit: str) -> list[str]:
    """Stages the bundle's files, and not its commits, in a new clone. Returns their names."""
    job.call("git", "clone", "--quiet", "--no-checkout", "--template=", ".", clone)
    job.call("git", "checkout", "--detach", commit, cwd=clone, env={"GIT_LFS_SKIP_SMUDGE": "1"})
    if not (paths := not_ignored(review, clone)):
        return []
    job.call("ezaf", "release", "--yes", bundle, *paths, cwd=clone)
    job.call("git", "add", "--all", cwd=clone)
    names = job.call("git", "diff", "--cached", "--name-only", "--no-renames", "-z", cwd=clone)
    return [name for name in names.split("\0") if name]


def commit_all(clone: Path, message: str, time_ms: int) -> None:
    """At the run's time, so that a job that is tried again makes the same commit."""
    fields = AUTHOR | {"DATE": f"@{time_ms // 1000} +0000"}
    env = {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in fields.items()}
    job.call("git", "commit", "--no-verify", "--no-gpg-sign", "-m", message, cwd=clone, env=env)


def describe(run: str, review: Json, paths: list[str], issue: object) -> str:
    """Nothing of the model's is in it but names, and those are quoted as code."""
    lines = [f"An agent made these changes in the EZAF run `{run}`. Review them as a stranger's."]
    lines += ["", f"Artifact: `{review['artifact']}`"]
    later = [entry for entry in review["runs_later"] if entry["path"] in paths]
    if later:
        lines += ["", f"Files that can run on your machine or in CI ({len(later)}):", ""]
        lines += [f"    {json.dumps(entry['path'])}" for entry in later[:LISTED_MAX]]
    if type(issue) is int:
        lines += ["", f"Closes #{issue}"]
    return "\n".join(lines)


def main() -> int:
    if keys := [name for name in MODEL_KEYS if os.environ.get(name)]:
        raise job.Refusal(f"this job must not have {keys[0]}. Give that to the first alone")
    where, out = forge.find(), Path(job.setting("EZAF_OUT")).resolve()
    del os.environ["EZAF_PUSH_TOKEN"]
    proposal, commit = job.read_json(out / job.PROPOSAL), job.call("git", "rev-parse", "HEAD")
    if proposal.get("commit") != commit:
        raise job.Refusal(f"the run began at {proposal.get('commit')}, and this is {commit}")
    records, review = verify(out)
    if not re.fullmatch(r"[0-9A-Za-z-]+", run := records[0]["run"]):
        raise job.Refusal("the ledger has no run's id")
    title = "".join(c if c.isprintable() else " " for c in str(proposal.get("title")))
    title, branch = title.strip() or f"Run {run}", f"ezaf/{run}"

    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "clone")
        if not (paths := apply(out / job.BUNDLE, review, clone, commit)):
            job.say("the run changed nothing, so there is nothing to propose")
            return 0
        check_paths(paths)
        commit_all(clone, f"{title}\n\nEZAF-Run: {run}", records[-1]["time_ms"])
        where.push(clone, branch)
    url = where.open_request(branch, title, describe(run, review, paths, proposal.get("issue")))
    job.say(f"opened {url}")
    job.set_outputs(url=url)
    return 0


if __name__ == "__main__":
    job.run(main)
