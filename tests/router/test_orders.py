"""The real router, while its peers speak in a random order, blunder and hang up."""

import collections
import contextlib
import queue
import shutil
import socket
import threading
from functools import partial

import pytest

from support.host import of_type
from support.seeds import seeded
from support.wire import Router

USERS, AGENTS = ["u1", "u2", "u3"], [f"a{n}" for n in range(18)]
HANDLERS = {"runner": ["shell.run", "jail.*"], "model": ["model.complete"], "net": ["net.*"]}
RULES = [
    {"effect": ["shell.run"], "command": ["forbidden*"], "action": "deny"},
    {"effect": ["shell.run"], "command": ["asked*"], "action": "ask"},
    {"effect": ["net.fetch"], "host": ["forbidden.invalid"], "action": "deny"},
]
EFFECTS = [
    ("shell.run", lambda tag: {"command": f"plain {tag}", "stdin": True}),
    ("shell.run", lambda tag: {"command": f"forbidden {tag}"}),
    ("shell.run", lambda tag: {"command": f"asked {tag}", "stdin": True}),
    ("model.complete", lambda tag: {"messages": [{"role": "user", "content": tag}]}),
    ("net.fetch", lambda tag: {"url": f"http://plain.invalid/{tag}"}),
    ("agent.delegate", lambda tag: {"task": tag}),
    ("agent.delegate", lambda tag: {"task": tag, "budget": {"time_ms": 5}}),
    ("user.ask", lambda tag: {"question": tag}),
    ("artifact.release", lambda tag: {}),
    ("jail.listen", lambda tag: {"port": 80}),
    ("no.such", lambda tag: {}),
]
VALUES = [
    {},
    {"exit_code": 0},
    {"usage": {"input_tokens": 2**62, "output_tokens": -1}},
    {"status": 302, "redirect": "http://forbidden.invalid/"},
    {"status": 307, "redirect": "http://other.invalid/"},
]
ABOUT_RUNS = {
    "start": {},
    "interrupt": {},
    "turn": {"text": "go"},
    "yield": {"outcome": "done"},
    "compaction": {"messages": 1, "tokens": 1},
    "opened": {},
    "ended": {},
    "failed": {"reason": "it broke"},
    "denial": {"layer": "seccomp", "request": 3},
    "inspect": {"path": "", "text": "x"},
}
ABOUT_EFFECTS = {
    "cancel": {},
    "input": {"text": "x", "rows": 1, "cols": 1},
    "credit": {"bytes": 1},
    "output": {"stream": "stdout", "text": "x"},
    "result": {"status": "ok"},
    "answer": {"hash": "0", "allow": True},
}


class Walk:
    """What a peer hears adds its proper replies to `due`. Each step takes one, or acts unasked."""

    def __init__(self, host, rng):
        grants = {x: {"role": "handler", "effects": effects} for x, effects in HANDLERS.items()}
        grants |= {x: {"role": "user", "effects": ["*"], "roots": ["/"]} for x in [*USERS, "idle"]}
        self.owners = {agent: USERS[n % len(USERS)] for n, agent in enumerate(AGENTS)}
        grants |= {x: {"role": "agent", "effects": ["*"], "user": self.owners[x]} for x in AGENTS}
        self.router, self.rng, self.inbox = Router(host, **grants), rng, queue.Queue()
        self.peers = {name: self.router.peer(name) for name in grants}
        self.due, self.seats, self.effects, self.count = [], [], [], 0
        self.approved, self.served, self.results = set(), [], collections.Counter()
        self.listeners = [threading.Thread(target=self.listen, args=x) for x in self.peers.items()]
        for listener in self.listeners:
            listener.start()

    def listen(self, name, peer):
        peer.sock.settimeout(None)
        with contextlib.suppress(Exception):
            while message := peer.receive():
                self.inbox.put((name, message))
        self.inbox.put((name, {"type": "bye"}))

    def send(self, name, *message, **body):
        with contextlib.suppress(KeyError, OSError):
            self.peers[name].send(*message, **body)

    def hang_up(self, name):
        with contextlib.suppress(KeyError, OSError):
            self.peers.pop(name).sock.shutdown(socket.SHUT_RDWR)

    def catch_up(self):
        self.send("idle", "status")
        while (heard := self.inbox.get(timeout=60))[0] != "idle":
            self.hear(*heard)

    def hear(self, name, message):
        kind, place = message["type"], (message.get("run"), message.get("id"))
        if kind == "bye":
            self.hang_up(name)
        elif kind == "open":
            self.due.append((place, partial(self.send, name, "opened", place[0])))
        elif kind == "end":
            self.due.append((place, partial(self.end, name, place[0])))
        elif kind == "opened":
            self.seats.append((name, place[0]))
        elif kind == "ended":
            self.seats = [seat for seat in self.seats if seat != (name, place[0])]
        elif kind == "ask":
            self.due.append((place, partial(self.answer, name, place, message)))
        elif kind == "request":
            self.served += [message] * (name in HANDLERS)
            self.due.append((place, partial(self.serve, name, place)))
        elif kind == "result":
            self.results[name, *place] += 1

    def end(self, handler, run):
        self.due = [x for x in self.due if x[0][0] != run or x[1].args[0] != handler]
        self.send(handler, "ended", run)

    def answer(self, user, place, question):
        if allow := self.rng.random() < 0.6:
            self.approved.add(question["args"].get("command"))
        self.send(user, "answer", *place, hash=question["hash"], allow=allow)

    def serve(self, handler, place):
        self.send(handler, "credit", *place, bytes=self.rng.choice([1, 2**40]))
        self.send(handler, "result", *place, status="ok", value=self.rng.choice(VALUES))

    def tag(self):
        self.count += 1
        return f"t{self.count}"

    def open(self):
        user, sometimes = self.rng.choice(USERS), lambda: self.rng.random() < 0.25
        agents = self.rng.sample([x for x in AGENTS if self.owners[x] == user], 3)
        policy = {"default": "allow", "rules": RULES}
        policy |= (
            {"budget": self.rng.choice([{"turns": 2}, {"time_ms": 20}])} if sometimes() else {}
        )
        body = {"agent": agents[0], "delegate": agents[sometimes()], "policy": policy}
        body |= {"fold": sometimes(), "hold": sometimes(), "model": "anthropic/m"}
        body |= {"relay": agents[2]} if sometimes() else {}
        body |= {"ui": {"cli": {"name": "x"}, "jail": {}}} if sometimes() else {}
        self.send(user, "open", self.tag(), workspace="/w", mode="effects", **body)

    def request(self, name, run):
        (effect, args), tag = self.rng.choice(EFFECTS), self.tag()
        more = self.rng.choice([{}] * 9 + [{"serve": True}, {"serve": True, "origin": "observed"}])
        more = {"ui": True} if effect == "jail.listen" else more
        self.effects.append((name, run, tag))
        self.send(name, "request", run, tag, effect=effect, args=args(tag), **more)

    def steer(self, name, run):
        kind = self.rng.choice(["start", "turn", "interrupt"] if name in USERS else ["yield"])
        self.send(name, kind, run, **ABOUT_RUNS[kind])

    def stop(self, name, run):
        if name in USERS:
            self.send(name, "end", run, outcome="done", drain=self.rng.random() < 0.5)

    def follow_up(self, *seat):
        if self.effects:
            name, *place = self.rng.choice(self.effects[-8:])
            kind = self.rng.choice(["cancel", "input", "credit"])
            self.send(name, kind, *place, **ABOUT_EFFECTS[kind])

    def blunder(self, name, run):
        name = self.rng.choice([name, self.rng.choice([*USERS, *AGENTS, *HANDLERS])])
        kind, body = self.rng.choice([*ABOUT_RUNS.items(), *ABOUT_EFFECTS.items()])
        place = self.rng.choice(self.effects[-8:])[1:] if self.effects else (run, "x")
        self.send(name, kind, *(place if kind in ABOUT_EFFECTS else [run]), **body)

    def leave(self, name, run):
        self.hang_up(name)

    def step(self):
        moves = {self.request: 60, self.follow_up: 15, self.steer: 12, self.stop: 6}
        moves |= {self.blunder: 3, self.leave: 1}
        if self.due and self.rng.random() < 0.6:
            self.due.pop(self.rng.randrange(len(self.due)))[1]()
        elif not self.seats or self.rng.random() < 0.08:
            self.open()
        else:
            [move] = self.rng.choices(list(moves), list(moves.values()))
            move(*self.rng.choice(self.seats))
        # Otherwise the next message may reach the router together with this one.
        if self.rng.random() < 0.8:
            self.catch_up()

    def finish(self):
        for name in self.rng.sample(list(self.peers), len(self.peers)):
            self.hang_up(name)
        _, said = self.router.process.communicate(timeout=60)
        for listener in self.listeners:
            listener.join()
        assert self.router.process.returncode == 0, said.decode()[-6000:]


def check(walk, host):
    """Returns what the ledgers have seen."""
    seen, allowed = collections.Counter(), set()
    for ledger in [x for x in walk.router.dir.iterdir() if x.stat().st_size > 0]:
        assert host.ezaf("verify", ledger).returncode == 0, ledger.name
        records = host.records(ledger)
        requests = [x["seq"] for x in of_type(records, "request")]
        assert sorted(x["request"] for x in of_type(records, "result")) == requests, ledger.name
        allowed |= {(ledger.stem, x["id"]) for x in of_type(records, "decision") if x["handler"]}
        seen.update(x.get("status") or x.get("outcome") or x["type"] for x in records)
        seen["a delegate"] += "-" in ledger.stem

    for request in walk.served:
        command = request["args"].get("command", "")
        assert (request["run"].removesuffix(".ui"), request["id"]) in allowed
        assert "forbidden" not in str(request["args"])
        assert not command.startswith("asked") or command in walk.approved
        seen["an approval"] += command.startswith("asked")
    assert set(walk.results.values()) <= {1}
    return seen


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("walks", [8, pytest.param(150, marks=pytest.mark.full)])
def test_no_order_of_messages_gets_past_the_policy_or_spoils_a_ledger(user, walks):
    seen = collections.Counter()
    for rng in seeded(walks):
        shutil.rmtree(user.root / "ledgers", ignore_errors=True)
        walk = Walk(user, rng)
        try:
            for _ in range(600):
                if set(HANDLERS) <= set(walk.peers):
                    walk.step()
        finally:
            walk.finish()
        seen += check(walk, user)

    assert {"ok", "denied", "cancelled", "unknown", "done", "aborted"} <= set(seen)
    assert seen["a delegate"] and seen["an approval"]
