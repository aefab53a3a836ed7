"""A stand-in for GitHub and GitLab on loopback: git over HTTP, and opening a request."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

TOKEN = "made-up-push-token-4c1d"
# The fields that each requires, and the one in which it answers with the page.
REQUESTS = {
    "/repos/team/project/pulls": ("head", "base", "html_url"),
    "/projects/7/merge_requests": ("source_branch", "target_branch", "web_url"),
}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self, status, body, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def git(self, body):
        forge, (path, _, query) = self.server.forge, self.path.partition("?")
        env = {
            "GIT_PROJECT_ROOT": str(forge.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "ci",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        done = forge.host.call("git", "http-backend", env=env, input=body, binary=True)
        head, _, rest = done.stdout.partition(b"\r\n\r\n")
        self.answer(200, rest, head.decode().split("Content-Type: ")[1].split("\r")[0])

    def do_POST(self):
        forge, body = self.server.forge, self.rfile.read(int(self.headers["Content-Length"] or 0))
        scheme, _, given = (self.headers["Authorization"] or "").partition(" ")
        if scheme == "Basic" and base64.b64decode(given).decode().endswith(f":{TOKEN}"):
            return self.git(body)
        if (scheme, given) != ("Bearer", TOKEN):
            return self.answer(401, b'{"message": "Bad credentials"}')
        if forge.refusal:
            return self.answer(403, json.dumps({"message": forge.refusal}).encode())
        (head, base, link), fields = REQUESTS[self.path], json.loads(body)
        if not fields["title"] or not {fields[head], fields[base]} <= set(forge.refs()):
            return self.answer(422, b'{"message": "Validation Failed"}')
        forge.opened.append(fields)
        self.answer(201, json.dumps({link: f"{forge.url}/request/{len(forge.opened)}"}).encode())

    do_GET = do_POST


class Forge:
    """It serves a copy of the workspace's repository."""

    def __init__(self, host):
        self.host, self.root, self.opened, self.refusal = host, host.root / "forge", [], None
        self.repository = self.root / "team/project.git"
        host.outside(f"git clone -q --bare . {self.repository}")
        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        self.server.forge, self.url = self, f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def git(self, *args):
        return self.host.call("git", "-C", self.repository, *args).stdout

    def refs(self):
        return self.git("for-each-ref", "--format=%(refname:short)").split()

    def close(self):
        self.server.shutdown()
        self.server.server_close()
