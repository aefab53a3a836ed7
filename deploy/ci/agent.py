#!/usr/bin/env python3
"""
The first job: runs the agent on a copy of the checkout, and leaves a bundle.
See docs/guide/ci.md.
"""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import job

TITLE_MAX = 72


@dataclass
class Task:
    text: str
    title: str
    issue: int | None = None


def task_of_issue() -> Task:
    """The issue as the event has it. Fetched now, it could have been edited since it was vetted."""
    event = job.read_json(Path(job.setting("GITHUB_EVENT_PATH")))
    actors = job.setting("EZAF_ACTORS").lower().replace(",", " ").split()
    label = os.environ.get("EZAF_LABEL") or "ezaf"
    try:
        action, sender, issue = event["action"], event["sender"]["login"], event["issue"]
        if sender.lower() not in actors:
            raise job.Refusal(f"{sender} is not among the actors who may start a run")
        if action != "opened" and (action != "labeled" or event["label"]["name"] != label):
            raise job.Refusal(f'only a new issue, or the label "{label}", starts a run')
        number, title, body = int(issue["number"]), issue["title"].strip(), issue["body"] or ""
        text = f"Resolve issue #{number} of this repository.\n\nTitle: {title}\n\n" + body
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise job.Refusal(f"this is not the payload of an issues event: {error!r}") from None
    return Task(text, title, number)


def choose_task() -> Task:
    if text := os.environ.get("EZAF_TASK", "").strip():
        return Task(text, text.splitlines()[0])
    if os.environ.get("GITHUB_EVENT_NAME") == "issues":
        return task_of_issue()
    raise job.Refusal("there is no task: EZAF_TASK is empty, and no issue started this job")


def run_agent(task: Task, folder: Path) -> int:
    try:
        options = shlex.split(os.environ.get("EZAF_OPTIONS", ""))
    except ValueError as error:
        raise job.Refusal(f"cannot read EZAF_OPTIONS: {error}") from None
    argv = ["ezaf", "run", f"--policy={os.environ.get('EZAF_POLICY') or 'ci'}", *options]
    argv += ["--once", "--on-ask=deny", "--task-file=-", f"--bundle={folder / job.BUNDLE}"]
    argv += [f"--ledger={folder / job.LEDGER}", f"--result={folder / job.RESULT}"]
    text = task.text.replace("\0", "").encode(errors="replace")
    return subprocess.run(argv, input=text).returncode


def main() -> int:
    if os.environ.get("EZAF_PUSH_TOKEN"):
        raise job.Refusal("this job must not have EZAF_PUSH_TOKEN. Give that to the second alone")
    task, out = choose_task(), Path(job.setting("EZAF_OUT"))
    commit = job.call("git", "rev-parse", "HEAD")
    if out.exists() and any(out.iterdir()):
        raise job.Refusal(f"{out} is not empty. Name a new folder in EZAF_OUT")

    # The folder may be in the checkout, where a ledger must not be while the jail runs.
    with tempfile.TemporaryDirectory() as scratch:
        code = run_agent(task, Path(scratch))
        out.mkdir(parents=True, exist_ok=True)
        for file in Path(scratch).iterdir():
            shutil.copy(file, out)
    proposal = {"title": task.title[:TITLE_MAX], "issue": task.issue, "commit": commit}
    (out / job.PROPOSAL).write_text(json.dumps(proposal) + "\n")

    if (out / job.RESULT).exists():
        result = job.read_json(out / job.RESULT)
        job.set_outputs(**{name: result.get(name, "") for name in ("outcome", "head", "artifact")})
    return code


if __name__ == "__main__":
    job.run(main)
