"""`ezaf open`: a link proposes a task, and only the user can start it."""

import configparser
from urllib.parse import quote

import pytest

from support.host import TOP
from support.vendor import bash


def link(task):
    return "ezaf://run?task=" + quote(task)


@pytest.fixture
def opens(user, anthropic, terminal):
    """Opens a link as the desktop entry does."""
    config = f"model: anthropic/test-model\nbase-url: {anthropic.url}\n"
    user.write(user.home / ".config/ezaf/config.yaml", config)
    entry = configparser.ConfigParser(interpolation=None)
    entry.read(TOP / "deploy/ezaf.desktop")
    assert entry["Desktop Entry"]["Terminal"] == "true"
    command = entry["Desktop Entry"]["Exec"]
    return lambda url, *keys: terminal.type(command.replace("%u", f"'{url}'"), "Enter", *keys)


def test_a_confirmed_task_runs_staged_in_the_folder_that_the_user_names(
    user, anthropic, terminal, opens
):
    anthropic.reply(bash("touch made")).reply("All made.")

    opens(link("--policy=ci\r\nmake café & 1+1") + "+now#part")
    terminal.shows("  | --policy=ci\n  | make café & 1+1 now\nIn which folder?")
    terminal.type("/nowhere", "Enter")
    terminal.shows("is not a folder\nIn which folder?")
    terminal.type(str(user.ws), "Enter")
    terminal.shows("Type yes")
    assert not anthropic.requests
    terminal.type("yes", "Enter")
    terminal.prompts("All made.")
    terminal.type("C-d")
    terminal.shows("Press Enter to close")

    header = user.records()[0]
    assert header["task"] == "--policy=ci\nmake café & 1+1 now" and header["staged"]
    assert not (user.ws / "made").exists()
    assert user.ezaf("release").returncode == 0 and (user.ws / "made").exists()


@pytest.mark.parametrize("keys", [["Enter"], ["no", "Enter"], ["C-d"]])
def test_any_other_answer_runs_nothing(user, anthropic, terminal, opens, keys):
    opens(link("go"))
    terminal.shows("In which folder?")
    terminal.type(".", "Enter")
    terminal.shows("Type yes")
    terminal.type(*keys)

    terminal.shows("nothing was run")
    assert not anthropic.requests and not user.ledgers()


def test_what_is_not_a_plain_task_on_a_terminal_is_refused(user):
    options = ["key-file", "key-command", "base-url", "policy", "connect", "workspace", "task"]
    cases = [(f"{link('go')}&{name}=x", f'has "{name}"') for name in options]
    cases += [
        ("ezaf://run?yes&task=go", 'has "yes"'),
        ("ezaf://exec?task=go", "give a link"),
        ("", "give a link"),
        (link(" \n"), "no task"),
        (link("x" * 2001), "2000 bytes"),
        (link("x" + "\n" * 20 + "y"), "20 lines"),
        (link("go") + "%ff", "could not see"),
        *((link(f"a{c}b"), "could not see") for c in "\0\r\x1b\u202e\u200b\U000e0041"),
        (link("go"), "on a terminal"),
    ]
    for url, why in cases:
        done = user.ezaf("open", "--workspace=.", url, input="yes\n")
        assert done.returncode == 2 and why in done.stderr, url
    assert "give a link" in user.ezaf("open").stderr and not user.ledgers()
