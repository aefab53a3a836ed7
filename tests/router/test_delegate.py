"""agent.delegate: a child run, held to every ancestor's policy and budget."""

from support.host import of_type
from support.vendor import bash

POLICY = """\
extends: workspace
rules:
  - {effect: shell.run, command: "touch forbidden", action: deny}
  - {effect: shell.run, command: "touch asked", action: ask}
  - {effect: agent.delegate, action: allow}
"""


def delegate(task, **more):
    return ("delegate", {"task": task} | more)


def by_task(vendor, **scripts):
    """Each agent follows the script for its task, and then reports what its tools said."""

    def respond(body):
        script = scripts[body["messages"][0]["content"][0]["text"]]
        step = sum(message["role"] == "assistant" for message in body["messages"])
        blocks = [block for message in body["messages"] for block in message["content"]]
        said = [block["content"] for block in blocks if block["type"] == "tool_result"]
        return script[step] if step < len(script) else ["Report: " + " | ".join(said)]

    vendor.respond = respond


def test_delegates_work_side_by_side_and_report(host, anthropic):
    meet = "touch {}; until [ -e {} ]; do sleep 0.01; done; echo met {}"
    by_task(
        anthropic,
        top=[[delegate("a"), delegate("b")]],
        a=[[bash(meet.format("a", "b", "b"))]],
        b=[[bash(meet.format("b", "a", "a"))]],
    )

    done = anthropic.run(host, *host.policy(POLICY), "top")

    assert done.stdout == "Report: Report: met b\n | Report: met a\n", done.stderr
    *children, parent = host.runs()
    assert [child["parent"] for child in children] == [parent["run"]] * 2
    assert parent["totals"]["model_calls"] == 6 and "6 turns, 60 tokens in" in done.stderr
    assert host.records()[0]["run"] == parent["run"]
    assert host.records(children[0]["run"])[-1]["outcome"] == "done"
    assert host.ezaf("resume", children[0]["run"], env=anthropic.env).returncode == 2


def test_a_delegate_has_no_more_than_any_ancestor(user, anthropic):
    write = ("write", {"path": "written", "content": ""})
    by_task(
        anthropic,
        top=[[delegate("child", capabilities=["shell.run", "agent.delegate"])], [write]],
        child=[[delegate("grandchild", capabilities=["*"])]],
        grandchild=[
            [bash("touch forbidden"), bash("touch asked"), bash("touch allowed")],
            [("write", {"path": "beyond", "content": ""})],
        ],
    )

    done = anthropic.run(user, *user.policy(POLICY), "--on-ask", "park", "top")

    assert done.returncode == 0 and done.stdout.count("is denied") == 3
    assert sorted(path.name for path in user.ws.iterdir()) == ["allowed", "written"]


def test_a_delegate_spends_its_parents_budget(user, anthropic):
    by_task(anthropic, top=[[delegate("busy")]], busy=[[bash("true")]] * 50)

    done = anthropic.run(user, *user.policy(POLICY), "--budget-turns", "4", "top")

    assert done.returncode == 1 and len(anthropic.requests) == 4


def test_delegation_is_denied_by_default_and_does_not_nest_for_ever(user, anthropic):
    by_task(anthropic, again=[[delegate("again")]])

    assert "agent.delegate is denied" in anthropic.run(user, "again").stdout
    assert "delegate" not in [tool["name"] for tool in anthropic.requests[0]["tools"]]

    assert "at most 3 deep" in anthropic.run(user, *user.policy(POLICY), "again").stdout


def test_a_native_agent_can_delegate_with_a_budget_and_cancel(user, anthropic):
    by_task(anthropic, one=[[bash("echo hi")]], slow=[[bash("touch started; sleep 100")]])
    effects = user.effects(*anthropic.flags, *user.policy(POLICY), env=anthropic.env)

    assert effects.value("agent.delegate", task="one")["text"] == "Report: hi\n"
    assert "1 turns" in effects.do("agent.delegate", task="one", budget={"turns": 1})["reason"]
    slow = effects.request("agent.delegate", task="slow")
    effects.sh("until [ -e started ]; do sleep 0.01; done")
    effects.send(id=slow, type="cancel")

    assert effects.result(slow)["status"] == "cancelled" and effects.finish() == 0
    assert len(of_type(user.records(), "usage")) == 4


def test_a_delegate_that_asks_while_its_parent_parks_is_answered(user, anthropic):
    by_task(
        anthropic, top=[[delegate("child"), bash("touch asked")]], child=[[bash("touch asked")]]
    )

    assert anthropic.run(user, *user.policy(POLICY), "--on-ask", "park", "top").returncode == 3
