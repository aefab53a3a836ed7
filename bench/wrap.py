"""Times a 20-command task in Claude Code, wrapped and not, against an instant vendor."""

import argparse
import json
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from bench import BATCHES, Work, compare

COMMANDS = 20
CLIS = (Path(__file__).parents[1] / "build/clis").resolve()


def next_step(request: dict[str, Any]) -> list[dict[str, Any]]:
    done = json.dumps(request["messages"]).count('"type": "tool_result"')
    shells = [x["name"] for x in request.get("tools", []) if x["name"].lower().endswith("bash")]
    if shells and done < COMMANDS:
        block = {"type": "tool_use", "id": f"call{done}", "name": shells[0], "input": {}}
        arguments = json.dumps({"command": f"touch step{done}"})
        delta, stop = {"type": "input_json_delta", "partial_json": arguments}, "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta, stop = {"type": "text_delta", "text": "Done."}, "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"reply{done}", "role": "assistant", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


class Vendor(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        events = next_step(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        body = "".join(f"event: {x['type']}\ndata: {json.dumps(x)}\n\n" for x in events).encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: Any) -> None:
        pass


def task(project: Path, env: dict[str, str], *argv: str) -> Work:
    def work() -> None:
        done = subprocess.run(
            [*argv, "-p", "go"], cwd=project, env=env, stdin=subprocess.DEVNULL, capture_output=True
        )
        steps = list(project.glob("step*"))
        if done.returncode != 0 or len(steps) != COMMANDS:
            raise SystemExit(f"{argv} ran {len(steps)} commands: {done.stdout + done.stderr!r}")
        for step in steps:
            step.unlink()

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with the programs")
    parser.add_argument("--pairs", type=int, default=30, help="tasks on each side")
    parser.add_argument("--modes", nargs="+", default=["split", "guard", "observe"])
    args = parser.parse_args()

    vendor = ThreadingHTTPServer(("127.0.0.1", 0), Vendor)
    threading.Thread(target=vendor.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="ezaf-bench-", dir="/var/tmp") as home:
        env = {
            "HOME": home,
            "PATH": f"{CLIS}/npm/node_modules/.bin:{CLIS}/node/bin:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{vendor.server_port}",
            "ANTHROPIC_AUTH_TOKEN": "sk-made-up-for-the-benchmark",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        }
        project = Path(home, "project")
        subprocess.run(["git", "init", "-q", project], env=env, check=True)
        bare = task(project, env, "claude", "--permission-mode=acceptEdits", "--allowedTools=Bash")
        for mode in args.modes:
            ezaf = str(args.build.resolve() / "ezaf")
            wrapped = task(project, env, ezaf, "wrap", "--mode", mode, "--", "claude")
            name = f"{COMMANDS} commands in Claude Code, `{mode}`"
            compare(name, wrapped, "the same, unwrapped", bare, max(args.pairs, BATCHES))


if __name__ == "__main__":
    main()
