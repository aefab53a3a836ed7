"""Where a branch is pushed and a request is opened: GitHub or GitLab, by the job's variables."""

import base64
import json
import os
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import job

TIMEOUT = 60


@dataclass
class Forge:
    token: str
    user: str  # that git gives with the token
    remote: str
    requests: str
    base: str
    fields: tuple[str, str, str]  # its names for a request's branch, base and text
    link: str  # and for the page of one

    def __post_init__(self) -> None:
        for url in map(urllib.parse.urlsplit, (self.remote, self.requests)):
            if url.scheme != "https" and (url.scheme, url.hostname) != ("http", "127.0.0.1"):
                raise job.Refusal(f"the token goes only over HTTPS, so not to {url.geturl()}")
        if not self.token.isprintable():
            raise job.Refusal("EZAF_PUSH_TOKEN is more than one line")

    def push(self, clone: Path, branch: str) -> None:
        """The token is in git's environment: not in its arguments, and never in a file."""
        login = base64.b64encode(f"{self.user}:{self.token}".encode()).decode()
        config = {
            "http.extraHeader": f"Authorization: Basic {login}",
            "http.followRedirects": "false",
        }
        env = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(len(config))}
        for at, (key, value) in enumerate(config.items()):
            env |= {f"GIT_CONFIG_KEY_{at}": key, f"GIT_CONFIG_VALUE_{at}": value}
        job.call("git", "push", self.remote, f"HEAD:refs/heads/{branch}", cwd=clone, env=env)

    def open_request(self, branch: str, title: str, text: str) -> str:
        fields = dict(zip(self.fields, (branch, self.base, text), strict=True), title=title)
        request = urllib.request.Request(
            self.requests, json.dumps(fields).encode(), {"Content-Type": "application/json"}
        )
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT) as reply:
                return str(json.load(reply)[self.link])
        except urllib.error.HTTPError as error:
            why = f"{error.code} {error.read(1000).decode(errors='replace')}"
        except (OSError, ValueError, KeyError, TypeError) as error:
            why = repr(error)
        raise job.Refusal(f"{branch} is pushed, but no request was opened: {why}")


def find() -> Forge:
    token, base = job.setting("EZAF_PUSH_TOKEN"), os.environ.get("EZAF_BASE")
    if os.environ.get("GITLAB_CI"):
        return Forge(
            token,
            "oauth2",
            job.setting("CI_PROJECT_URL") + ".git",
            f"{job.setting('CI_API_V4_URL')}/projects/{job.setting('CI_PROJECT_ID')}/merge_requests",
            base or job.setting("CI_COMMIT_BRANCH"),
            ("source_branch", "target_branch", "description"),
            "web_url",
        )
    repository = job.setting("GITHUB_REPOSITORY")
    return Forge(
        token,
        "x-access-token",
        f"{job.setting('GITHUB_SERVER_URL')}/{repository}.git",
        f"{job.setting('GITHUB_API_URL')}/repos/{repository}/pulls",
        base or job.setting("GITHUB_REF_NAME"),
        ("head", "base", "body"),
        "html_url",
    )
