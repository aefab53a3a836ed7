"""`ezaf` on a real terminal, driven through tmux."""

import json
import shlex
import threading

import pytest

from support.host import need, until
from support.vendor import bash


class Terminal:
    def __init__(self, host, env):
        self.host, self.socket = host, host.root / "tmux"
        shell = [
            "env",
            "PS1=sh$ ",
            "HISTFILE=",
            *(f"{k}={v}" for k, v in env.items()),
            "bash",
            "--norc",
        ]
        self.tmux("-u", "-f", "/dev/null", "new-session", "-d", "-x", "120", "-y", "50", *shell)

    def tmux(self, *args):
        # An account that has no entry in passwd needs SHELL.
        argv = [need("tmux"), "-S", self.socket, *args]
        done = self.host.call(*argv, env={"SHELL": "/bin/sh", "LANG": "C.UTF-8"})
        assert done.returncode == 0, done.stderr
        return done.stdout

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, text):
        until(lambda: text in self.tmux("capture-pane", "-pJ"))

    def prompts(self, after):
        def ready():
            screen = self.tmux("capture-pane", "-pJ").rstrip()
            return after in screen and screen.endswith("\n>")

        until(ready)


@pytest.fixture
def terminal(user, anthropic):
    terminal = Terminal(user, anthropic.env)
    yield terminal
    terminal.tmux("kill-server")


def last_said(vendor):
    return vendor.requests[-1]["messages"][-1]["content"][-1]["text"]


def test_a_conversation(user, anthropic, terminal):
    never = threading.Event()
    anthropic.reply("One.").reply(bash("echo sleeping | tr a-z A-Z; sleep 100"))
    anthropic.reply("Half", never).reply("Four.").reply("Five.").reply("Six.")
    run = shlex.join(["ezaf", "run", *anthropic.flags])
    terminal.type(run, "Enter")
    terminal.prompts("Ctrl-D ends")

    terminal.type("ello wörld", "C-a", "h", "Enter")
    terminal.prompts("One.")
    assert last_said(anthropic) == "hello wörld"

    terminal.type("sleep", "Enter")
    terminal.shows("SLEEPING")
    terminal.type("C-c")
    terminal.prompts("Interrupted")
    terminal.type("think", "Enter")
    terminal.shows("Half")
    terminal.type("C-c")
    terminal.prompts("Half")
    never.set()

    terminal.type("C-z")
    terminal.shows("Stopped")
    terminal.type("fg", "Enter")
    terminal.prompts("Stopped")
    terminal.type("thrown away")
    terminal.shows("thrown away")
    terminal.type("C-c")
    terminal.prompts("thrown away")
    terminal.type("Up", "Up", "Enter")
    terminal.prompts("Four.")
    assert last_said(anthropic) == "sleep" and "cancelled" in anthropic.answers()[0]
    assert "hello w" in json.dumps(anthropic.requests[-1])

    terminal.tmux("set-buffer", "two\nlines")
    terminal.tmux("paste-buffer", "-p")
    terminal.type("Enter")
    terminal.prompts("Five.")
    assert last_said(anthropic) == "two\nlines"
    terminal.type("C-d")
    terminal.shows(".ledger, head")
    terminal.type("echo status $?", "Enter")
    terminal.shows("status 0")

    terminal.type("clear; " + run, "Enter")
    until(lambda: "Five." not in terminal.tmux("capture-pane", "-p"))
    terminal.prompts("Ctrl-D ends")
    terminal.type("Up", "Enter")
    terminal.prompts("Six.")
    assert last_said(anthropic) == "two\nlines"
    assert (user.home / ".local/state/ezaf/history").stat().st_mode & 0o777 == 0o600


def test_exec_gets_a_terminal_of_its_own(terminal):
    terminal.type("a=$(stty -g); ezaf exec -- env PS1=jail: bash --norc", "Enter")
    terminal.shows("\njail:")
    terminal.type("stty size; echo go$((1+1)); sleep 100", "Enter")
    terminal.shows("50 120\ngo2")
    terminal.type("C-c")
    terminal.tmux("resize-window", "-x", "100", "-y", "40")
    terminal.type("until stty size | grep ^40; do sleep 0.1; done; exit 3", "Enter")
    terminal.shows("40 100")

    terminal.type('echo status $? $([ "$a" = "$(stty -g)" ] && echo restored)', "Enter")
    terminal.shows("status 3 restored")


def test_exec_in_the_background_and_with_stderr_redirected(terminal):
    terminal.type("ezaf exec -- sh -c 'cat; echo ran$((1+1))' & wait", "Enter")
    terminal.shows("ran2")
    terminal.type("ezaf exec -- sh -c 'echo lost >&2' 2>err; tr a-z A-Z <err", "Enter")
    terminal.shows("LOST")
