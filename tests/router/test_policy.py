"""The policy file, its rules, and budgets."""

import json

import pytest

from support.host import TOP, of_type
from support.vendor import bash

RULES = """\
# Comments mean nothing.
default: deny
rules:
  - {effect: shell.run, command: "git push*", action: deny, reason: "release the diff instead"}
  - {effect: shell.run, command: ["ls*", "cat *", "git *"], action: allow}
  - {effect: shell.run, command: "pytest*", action: rewrite, set: {command: "nice {command}"}}
  - {effect: "fs.*", path: [secrets/, "*.pem"], action: deny}
  - {effect: [fs.write, fs.read], path: "src/*", action: allow}
  - {effect: net.fetch, host: "*.Example.ORG", method: get, action: ask}
  - {effect: net.connect, host: 10.0.0.0/8, port: 443, action: allow}
  - {effect: model.complete, model: "claude-*", action: allow}
  - {effect: mcp.call, server: notes, tool: "drop_*", action: deny}
  - {effect: mcp.call, server: notes, tool: "read_*", action: allow}
"""


def verdict(user, flags, *request):
    done = user.ezaf("policy", "check", "--json", *flags, *request)
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    return answer["action"], answer.get("number")


def test_which_rule_a_request_meets(user):
    flags = user.policy(RULES)
    cases = {
        ("shell.run", "git push origin"): ("deny", 1),
        ("shell.run", "cd x && git   push"): ("deny", 1),
        ("shell.run", 'echo "$(git push)"'): ("deny", 1),
        ("shell.run", "if true; then git push; fi"): ("deny", 1),
        ("shell.run", '{"argv":["bash","-c","git push"]}'): ("deny", 1),
        ("shell.run", "git commit -m 'a; git push'"): ("allow", 2),
        ("shell.run", "ls -l 2>&1 | cat -n"): ("allow", 2),
        ("shell.run", "ls; rm -r ."): ("deny", None),
        ("shell.run", "ls \\ #; rm x"): ("deny", None),
        ("shell.run", "ls $'\\''; rm x #'"): ("deny", None),
        ("shell.run", '{"argv":["x/sh","-c","ls"]}'): ("deny", None),
        ("shell.run", "pytest -x"): ("rewrite", 3),
        ("fs.read", "src/../secrets/a/b"): ("deny", 4),
        ("fs.read", f"{user.ws}/./secrets"): ("deny", 4),
        ("fs.read", "src/deep/key.pem"): ("deny", 4),
        ("fs.read", "./src/a.c"): ("allow", 5),
        ("fs.write", "src/../../src/a.c"): ("deny", None),
        ("net.fetch", "https://DOCS.example.org./x"): ("ask", 6),
        ("net.fetch", "https://docs.example.org.evil.invalid/"): ("deny", None),
        ("net.fetch", '{"url":"https://a.example.org","method":"POST"}'): ("deny", None),
        ("net.connect", "10.1.2.3:443"): ("allow", 7),
        ("net.connect", "[::ffff:10.1.2.3]:443"): ("allow", 7),
        ("net.connect", "10.1.2.3:22"): ("deny", None),
        ("model.complete", "anthropic/claude-x"): ("allow", 8),
        ("model.complete", "openai/gpt"): ("deny", None),
        ("mcp.call", "notes drop_all"): ("deny", 9),
        ("mcp.call", "notes read_one"): ("allow", 10),
        ("mcp.call", "notes"): ("allow", 10),
        ("mcp.call", "other read_one"): ("deny", None),
    }

    assert {request: verdict(user, flags, *request) for request in cases} == cases
    said = user.ezaf("policy", "check", *flags, "shell.run", "git push").stdout
    assert said.startswith(f"deny: rule 1, at {flags[1]}:4\n")


@pytest.mark.parametrize(
    "url",
    [
        "ftp://a.invalid",
        "http://a@b.invalid",
        "http://0x7f.1/",
        "http://a.invalid\\@b",
        "http://:1",
    ],
)
def test_a_url_that_could_be_read_two_ways_is_refused(user, url):
    done = user.ezaf("policy", "check", "net.fetch", url)

    assert done.returncode == 2 and "bad arguments for net.fetch" in done.stderr


def test_a_policy_means_the_same_however_it_was_saved(user):
    def read(data):
        done = user.ezaf("policy", "show", *user.policy(data))
        assert done.returncode == 0, done.stderr
        policy = json.loads(done.stdout)
        for rule in policy["rules"]:
            del rule["line"]
        return policy

    clean = read(RULES)

    assert len(clean["rules"]) == 10
    assert read(RULES.replace("\n", "\r\n").encode("utf-8-sig")) == clean
    assert read(RULES.encode("utf-16")) == clean
    assert read(json.dumps(clean, indent="\t")) == clean


SLIPS = {
    "rule: []": ':1: there is no key "rule" here; the nearest is "rules"',
    "default: alow": ':1: the default cannot be "alow"; the nearest is "allow"',
    "rules:\n- effect: shell.run\n  comand: x\n  action: allow": ':3: there is no key "comand"',
    "rules:\n- {effect: shell.rum, action: deny}": ':2: there is no effect "shell.rum"; the near',
    "rules:\n- {effect: 'fz.*', action: deny}": ':2: there is no effect "fz.*"',
    "rules:\n- {effect: shell.run, action: denny}": ':2: there is no action "denny"; the nearest',
    "rules:\n- {effect: shell.run, action: deny, action: allow}": ':2: "action" is given twice',
    "rules:\n- effect: shell.run\n- action: allow": ':2: this rule needs an "action"',
    "rules:\n- action: allow": ":2: this rule does not say what it is about",
    "rules:\n- effect: shell.run\n  command:\n  action: allow": ':3: "command" takes a word',
    "rules:\n- {effect: [], action: deny}": ':2: "effect" takes a word',
    "rules:\n- {effect: shell.run, path: x, action: deny}": ':2: shell.run has no "path"',
    "rules:\n- {host: 'https://a.invalid', action: deny}": ':2: "https://a.invalid" is not a host',
    "rules:\n- {effect: shell.run, action: rewrite}": ":2: a rewrite needs one effect",
    "rules:\n- {effect: fs.read, action: rewrite, set: {pth: x}}": 'the nearest is "path"',
    "rules:\n- &a {effect: shell.run, action: deny}\n- *a": ":3: aliases are not supported",
    "rules:\n- {path: ../x, action: deny}": ':2: "../x" has a `..`',
    "rules:\n- path: a, b\n  action: deny": ':2: "a, b" is one pattern',
    "rules:\n- {command: 'a\xa0b', action: deny}": "no-break space",
    "rules: allow": ':1: "rules" takes a list',
    "budget: {token: 5}": ':1: there is no option "token"; the nearest is "tokens"',
    "budget:\n  tokens: 1,000": ':2: "tokens" takes a whole number',
    "jail:\n  readonly: true": ':2: there is no option "readonly"; the nearest is "read-only"',
    "jail:\n  rw: [..]": ':2: "rw" takes a path that starts with /',
    "prices:\n  m: {input: 1}": ":2: a price is for a million tokens",
    "mcp:\n  a: {args: [x]}": ':2: this server needs a "command"',
    "extends: workspce": ':1: there is no preset "workspce"; the nearest is "workspace"',
    "# nothing": ":1: a policy has keys",
    "#" * (1 << 20) + "\n": "is longer than 1 MiB",
}


def test_a_slip_is_refused_with_its_line_and_nothing_runs(user):
    for text, said in SLIPS.items():
        flags = user.policy(text)
        done = user.jailed("touch ran", *flags)

        assert done.returncode == 2 and said in done.stderr and str(flags[1]) in done.stderr, text
    assert not (user.ws / "ran").exists() and not user.ledgers()


def test_a_denied_effect_does_not_happen_and_the_agent_goes_on(user, vendor):
    rule = "{effect: shell.run, command: 'touch no*', action: deny, reason: 'try another'}"
    flags = user.policy(f"extends: workspace\nrules: [{rule}]")
    vendor.reply(bash("touch no")).reply(bash("touch yes")).reply("Done.")

    done = vendor.run(user, *flags, "go")

    assert done.returncode == 0 and [x.name for x in user.ws.iterdir()] == ["yes"]
    assert "denied" in vendor.answers()[0] and "try another" in vendor.answers()[0]
    denied = [x for x in of_type(user.records(), "decision") if x["action"] == "deny"]
    assert [(x["rule"]["line"], x["handler"]) for x in denied] == [(2, None)]
    assert user.jailed("touch no", *flags).returncode == 126


def test_a_rewrite_runs_in_place_of_the_request(user):
    change = "{command: 'echo before; {command}; echo $WHO', env: {WHO: policy}, timeout_ms: 9000}"
    flags = user.policy(f"rules: [{{effect: shell.run, action: rewrite, set: {change}}}]")

    done = user.ezaf("exec", *flags, "--", "echo", "it's")

    assert done.stdout == "before\nit's\npolicy\n"
    decision = of_type(user.records(), "decision")[0]
    assert decision["action"] == "rewrite" and decision["args"]["timeout_ms"] == 9000


def test_the_jail_section_ranks_between_flags_and_the_config(user):
    extra = user.write(user.root / "extra/file", "seen").parent
    user.write(user.home / ".config/ezaf/config.yaml", "processes: 50\nmemory: 1G\nenv: [A=1]")
    flags = user.policy(f"jail: {{ro: [{extra}], processes: 60, memory: 2G, env: {{B: 2}}}}")

    assert user.inside(f"cat {extra}/file; echo $A$B", *flags, "--memory", "3G") == "seen12\n"

    limits = user.records()[0]["limits"]
    assert (limits["processes"]["limit"], limits["memory"]["limit"]) == (60, 3 << 30)


def test_the_presets_are_the_files_that_ship(user):
    for path in (TOP / "deploy/policies").iterdir():
        assert user.ezaf("policy", "show", path.stem).stdout == path.read_text()
        assert verdict(user, ["--policy", path.stem], "shell.run", "make")[0] == "allow"
    named = json.loads(user.ezaf("policy", "show", "--policy", "workspace").stdout)
    for rule in named["rules"]:
        del rule["line"]
    assert named == json.loads(user.ezaf("policy", "show").stdout)


def test_the_read_only_preset_mounts_the_workspace_so(host):
    host.write("file", "kept")

    done = host.jailed("cat file; echo x > file", "--policy", "read-only")

    assert done.stdout == "kept" and "Read-only" in done.stderr
    assert host.jailed("echo x > file", "--policy", "workspace").returncode == 0


def test_a_policy_is_read_once_and_never_from_the_workspace_unasked(user, anthropic):
    for name in ("policy.yaml", "ezaf.yaml", "workspace", ".ezaf/policy.yaml"):
        user.write(name, "default: deny")
    anthropic.reply(bash("touch no")).reply("Done.")
    piped = "<(echo 'rules: [{effect: model.complete, action: allow}]')"

    user.outside(f"ezaf run {' '.join(anthropic.flags)} --policy {piped} go", env=anthropic.env)

    assert not (user.ws / "no").exists()
    assert user.inside("echo ran", "--policy", "workspace") == "ran\n"


@pytest.mark.parametrize(
    ("flags", "calls", "said"),
    [
        (["--budget-turns", "2"], 2, "the budget of 2 turns is spent"),
        (["--budget-tokens", "31"], 3, "the budget of 31 tokens is spent"),
        (["--budget-cost", "0.05", "--price", "1000,4000,100"], 2, "0.05 in money is spent"),
    ],
)
def test_a_budget_stops_the_run_and_a_higher_one_lets_it_go_on(user, anthropic, flags, calls, said):
    anthropic.respond = lambda _: [bash("true")] if len(anthropic.requests) < 5 else ["Done."]

    done = anthropic.run(user, *flags, "go")

    assert done.returncode == 1 and said in done.stderr and len(anthropic.requests) == calls
    assert f"{calls} turns, {10 * calls} tokens in, {5 * calls} out" in done.stderr
    assert ("cost 0.0528" in done.stderr) == ("--price" in flags)
    assert user.ezaf("resume", env=anthropic.env).returncode == 1
    assert len(anthropic.requests) == calls
    assert user.ezaf("resume", flags[0], "1000", env=anthropic.env).stdout == "Done.\n"


def test_a_budget_of_time_ends_what_is_running(user, anthropic):
    anthropic.reply(bash("sleep 100"))
    flags = user.policy("budget: {time: 500ms}")

    done = anthropic.run(user, *flags, "go")

    assert done.returncode == 1 and "the budget of 0.5 s is spent" in done.stderr
    assert user.records()[-1]["outcome"] == "timeout"
    assert user.jailed("sleep 100", *flags).returncode == 124


def test_a_budget_of_money_needs_a_price(user, anthropic):
    done = anthropic.run(user, "--budget-cost", "1", "go")

    assert done.returncode == 1 and "--price" in done.stderr and not anthropic.requests
    anthropic.reply("Done.")
    flags = user.policy("budget: {cost: 1}\nprices: {'test-*': {input: 1000, output: 2000}}")
    assert "cost 0.0200" in anthropic.run(user, *flags, "go").stderr


def test_calls_side_by_side_cannot_outrun_a_budget(user, anthropic):
    anthropic.respond = lambda _: ["Hi."]
    effects = user.effects(*anthropic.flags, "--budget-turns", "3", env=anthropic.env)

    hello = [{"role": "user", "content": "hi"}]
    ids = [effects.request("model.complete", messages=hello) for _ in range(10)]

    assert [effects.result(id)["status"] for id in ids] == ["ok"] * 3 + ["denied"] * 7


def test_a_run_that_changes_its_own_policy_is_held_to_it_and_reported(user):
    user.write("p.yaml", "extends: workspace")
    effects = user.effects("--policy", "p.yaml")

    effects.value("fs.write", path="p.yaml", text="default: allow")

    assert effects.do("agent.delegate", task="x")["status"] == "denied" and effects.finish() == 0
    assert "its own policy" in effects.process.stderr.read().decode()
