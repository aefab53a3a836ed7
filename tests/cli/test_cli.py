"""The command line, the user's config, and the demo."""

import json

import pytest

from support.host import KEY


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["rum"], 'the nearest is "run"'),
        (["run", "--modle", "x"], 'the nearest is "model"'),
        (["run", "--key", KEY, "go"], "no option"),
        (["run", f"--api-key={KEY}", "go"], "no option"),
        (["run", "--model"], "needs a value"),
        (["run", "go"], "Set ANTHROPIC_API_KEY or OPENAI_API_KEY"),
        (["run", "--model", "openai-chat/m", "go"], "Set OPENAI_API_KEY"),
        (["run", "--model", "acme/m", "go"], "use one of: anthropic, openai, openai-chat, gemini"),
        (["run", "--model", "gpt", "go"], "VENDOR/NAME"),
        (["run", "--model", "anthropic/m", "--key-file", "none", "go"], "cannot open the key file"),
        (["run", "--model", "anthropic/m", "--key-file", "/dev/null"], "there is no task"),
        (["exec", "--memory", "lots", "true"], "such as 512M"),
        (["exec", "--require", "ebpf", "true"], "no layer"),
        (["exec", "--env", "OPENAI_API_KEY", "true"], "never enters the jail"),
        (["effects", "extra"], "one word too many"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_one_line_and_exit_code_2(user, args, said):
    done = user.ezaf(*args)

    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert said in done.stderr and KEY not in done.stderr and not user.ledgers()


def configure(host, text):
    return host.write(host.home / ".config/ezaf/config.yaml", text)


@pytest.mark.parametrize("form", ["yaml", "crlf-bom", "utf-16", "json"])
def test_the_config_sets_options(user, form):
    user.write(user.home / "data/file", "data")
    text = "# mine\nro: [~/data]\nenv:\n  A: 1\n  B: no\nprocesses: 77\nhide:\n"
    settings = {"ro": "~/data", "env": ["A=1", "B=no"], "processes": 77}
    forms = {
        "yaml": text,
        "crlf-bom": text.replace("\n", "\r\n").encode("utf-8-sig"),
        "utf-16": text.encode("utf-16"),
        "json": json.dumps(settings, indent="\t"),
    }
    configure(user, forms[form])

    # The two processes that hide secret files count towards it, and are added to it.
    script = "echo $(cat ~/data/file) $A $B $C $(($(ulimit -u) - 2))"
    assert user.inside(script) == "data 1 no 77\n"
    assert user.inside(script, "--env", "A=2", "--env=C=3", "--processes=99") == "data 2 no 3 99\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("ro: []\nmemroy: 1G", ':2: there is no option "memroy"; the nearest is "memory"'),
        ("memory: 1G\n\nmemory: 2G", ':3: "memory" is given twice'),
        ("memory: [1G]", ':1: "memory" takes one value'),
        ("memory:", ':1: "memory" takes one value'),
        ("rw: [data]", ':1: "rw" takes a path that starts with /'),
        ("ro: &a [/usr]\nrw: *a", ":2: aliases are not supported"),
        ("ro: []\n---\nrw: []", ":2: a second document"),
        ("ro:\n\t- /usr", ":2: this is not YAML"),
        ("[" * 99, ":1: this is nested too deeply"),
        ("just words", ":1: it must be lines"),
    ],
    ids=lambda value: value[:12],
)
def test_a_slip_in_the_config_is_refused_with_its_line(user, text, said):
    path = configure(user, text)
    done = user.jailed("true")

    assert done.returncode == 2 and f"{path}{said}" in done.stderr


def test_the_configs_key_stays_with_its_vendor(user, anthropic):
    user.write(user.home / "key", KEY)
    configure(user, f"model: anthropic/mine\nbase-url: {anthropic.url}\nkey-file: ~/key\n")
    anthropic.reply("ok")

    assert user.ezaf("run", "go").stdout == "ok\n" and anthropic.requests[0]["model"] == "mine"
    assert "no key for openai-chat" in user.ezaf("run", "--model", "openai-chat/m", "go").stderr


def test_the_demo(host):
    scratch = host.mkdir(host.root / "scratch")
    done = host.ezaf("demo", env={"TMPDIR": str(scratch)})

    assert done.returncode == 0 and "The model is scripted" in done.stderr
    assert done.stderr.index("| FAIL") < done.stderr.index("| PASS")
    assert "the test passes" in done.stderr and "no key and no network" in done.stdout
    assert host.records()[0]["git_commit"]
    assert not list(scratch.iterdir()) and not list(host.ws.iterdir())
