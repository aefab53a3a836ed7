"""A run's named jails and named handlers, and the decision that picks one for each request."""

import pytest

from support.host import of_type, until
from support.wire import Router

USER = {"role": "user", "effects": ["*"], "roots": ["/"]}
AGENT = {"role": "agent", "effects": ["*"], "user": "user"}
RUNNER = {"role": "handler", "effects": ["shell.run", "fs.*", "jail.*"]}
MODEL = {"role": "handler", "effects": ["model.complete"]}
TRUE = {"effect": "shell.run", "args": {"command": "true"}}
ASK = {"effect": "model.complete", "args": {"messages": [{"role": "user", "content": "hi"}]}}
DB = {"jail": {"read_only": True, "env": {"PASSWORD": "made-up"}}, "effects": ["shell.run"]}


class Scene:
    """Of several handlers for one effect, the usual one is called `local`."""

    def __init__(self, host, **grants):
        self.router = Router(host, **{"user": USER, "agent": AGENT, "far": RUNNER} | grants)
        for name in list(self.router.sockets):
            setattr(self, name, self.router.peer(name))

    def ask_to_open(self, **more):
        self.user.send("open", "a", workspace="/w", mode="effects", agent="agent", **more)

    def open(self, *handlers, **more):
        """Returns the `open` that each of these handlers got."""
        self.ask_to_open(**more)
        opens = [handler.expect("open") for handler in handlers]
        for handler, message in zip(handlers, opens, strict=True):
            handler.send("opened", message["run"])
        self.agent.expect("opened")
        return opens

    def denial(self, **request):
        self.agent.send("request", "a", "denied", **request)
        result = self.agent.expect("result")
        assert result["status"] == "denied"
        return result["reason"]

    def records(self, kind):
        return of_type(self.router.records("a"), kind)


@pytest.fixture
def scene(user):
    return Scene(user, local=RUNNER, model=MODEL)


def test_each_request_goes_to_the_jail_that_it_names(scene):
    jails = {"db": DB, "vm": DB | {"runner": "far"}}
    opens = scene.open(scene.model, scene.local, scene.local, scene.far, jails=jails)
    assert [x["run"] for x in opens] == ["a", "a", "a.db", "a.vm"]
    assert opens[1]["jail"] == {} and opens[2]["jail"] == DB["jail"]

    routes = [({}, "local", "a"), ({"jail": "tools"}, "local", "a")]
    routes += [({"jail": "db"}, "local", "a.db"), ({"jail": "vm"}, "far", "a.vm")]
    for id, (where, runner, run) in enumerate(routes):
        scene.agent.send("request", "a", str(id), **TRUE, **where)
        assert getattr(scene, runner).expect("request")["run"] == run
        getattr(scene, runner).send("result", run, str(id), status="ok")
        assert scene.agent.expect("result")["run"] == "a"

    assert [x.get("jail") for x in scene.records("request")] == [None, None, "db", "vm"]
    assert [x["handler"] for x in scene.records("decision")] == ["local"] * 3 + ["far"]
    [header] = scene.records("header")
    assert header["jails"]["db"] == {"read_only": True, "env": ["PASSWORD"]}


def test_the_agent_gets_only_what_a_jail_was_declared_for_and_the_policy_allows(scene):
    rules = [{"command": ["rm *"], "action": "deny"}]
    policy = {"default": "allow", "rules": rules}
    scene.open(scene.model, scene.local, scene.local, jails={"db": DB}, policy=policy)
    read = {"effect": "fs.read", "args": {"path": "x"}}

    assert "no such jail" in scene.denial(**TRUE, jail="other")
    assert "no such jail" in scene.denial(**TRUE, ui=True)
    assert "not serve it to the agent" in scene.denial(**read, jail="db")
    assert "policy" in scene.denial(effect="shell.run", args={"command": "rm x"}, jail="db")
    scene.user.send("request", "a", "@1", **read, jail="db")
    assert scene.local.expect("request")["run"] == "a.db"


def test_a_failed_jail_ends_the_run_and_its_other_jails(scene):
    scene.open(scene.model, scene.local, scene.far, jails={"vm": DB | {"runner": "far"}})
    scene.agent.send("request", "a", "1", **TRUE, jail="vm")
    scene.far.expect("request")
    scene.far.send("failed", "a.vm", reason="it broke")

    assert scene.agent.expect("result")["status"] == "unknown"
    assert scene.local.expect("end")["outcome"] == "aborted"


def test_a_named_handler_serves_only_what_names_it_and_is_judged_as_itself(user):
    scene = Scene(user, local=MODEL, second=MODEL)
    scene.second.send("status", model="openai/b")

    def is_known():
        scene.user.send("status")
        return any("model" in peer for peer in scene.user.expect("status")["peers"])

    until(is_known)
    policy = {"default": "allow", "rules": [{"model": ["openai/dear"], "action": "deny"}]}
    handlers = scene.local, scene.second, scene.far
    opens = scene.open(*handlers, handlers=["second"], model="anthropic/a", policy=policy)
    assert [x["model"] for x in opens[:2]] == ["anthropic/a", "openai/b"]
    dear = {"effect": "model.complete", "args": ASK["args"] | {"model": "dear"}}

    scene.agent.send("request", "a", "1", **dear)
    assert scene.local.expect("request")["id"] == "1"
    scene.agent.send("request", "a", "2", **ASK, handler="second")
    assert scene.second.expect("request")["id"] == "2"
    assert [x["handler"] for x in scene.records("decision")] == ["local", "second"]
    assert "policy" in scene.denial(**dear, handler="second")
    assert "no such handler" in scene.denial(**TRUE, handler="second")


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"jails": {"tools": DB}}, "new name"),
        ({"jails": {"a.b": DB}}, "new name"),
        ({"jails": {"x" * 64: DB}}, "new name"),
        ({"jails": {f"j{n}": DB for n in range(8)}}, "8 jails"),
        ({"jails": {"db": "text"}}, "an object is expected"),
        ({"jails": {"db": {"jial": {}}}}, 'nearest is "jail"'),
        ({"jails": {"db": {"jail": None}}}, "must be an object"),
        ({"jails": {"db": {"runner": "far"}}}, "needs its settings"),
        ({"jails": {"db": {"jail": {"r0": []}}}}, 'nearest is "ro"'),
        ({"jails": {"db": DB | {"runner": "model"}}}, "no runner named model"),
        ({"handlers": ["far"]}, "it is a runner"),
        ({"handlers": ["nobody"]}, "no handler"),
    ],
)
def test_what_cannot_be_bound_fails_the_run_before_any_jail_is_built(scene, more, reason):
    scene.ask_to_open(**more)
    assert reason in scene.user.expect("failed")["reason"]
    scene.user.send("open", "b", workspace="/w", mode="effects")
    assert scene.local.expect("open")["run"] == "b"


def test_every_jail_is_held_to_the_users_grant(user):
    most = {"memory": 1 << 30, "read_only": True}
    scene = Scene(user, local=RUNNER, model=MODEL, user=USER | {"jail": most})
    wide = {"memory": 1 << 40, "rw": ["/x"], "roots": ["/"], "copy_of": "b"}
    opens = scene.open(
        scene.model, scene.local, scene.local, jail=wide, jails={"db": {"jail": wide}}
    )
    assert [x["jail"] for x in opens[1:]] == [most, most]
