"""What --help prints."""

import re
import shlex

import pytest

from support.help import COMMANDS, flags_in, help_of, section


def test_the_commands_are_grouped_with_the_everyday_ones_first():
    text = help_of()
    groups = [
        re.findall(r"^  (\S+)", section(text, x), re.M) for x in re.findall("(.*):\n  ", text)
    ]

    assert groups[0] == ["run", "wrap", "exec", "diff", "undo", "release"]
    assert all(2 < len(group) < 8 for group in groups)
    assert sorted(sum(groups, [])) == COMMANDS and len(COMMANDS) >= 29
    assert max(map(len, text.splitlines())) < 80


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_80_columns_and_has_each_flag_once(user, command):
    done = user.ezaf(command, "--help")
    flags = flags_in(done.stdout)

    assert done.returncode == 0 and done.stdout.startswith(f"Usage: ezaf {command} ")
    assert done.stdout == user.ezaf("help", command).stdout
    assert [x for x in done.stdout.splitlines() if len(x) >= 80 or x.endswith(" ")] == []
    assert flags and len(flags) == len(set(flags))


def test_wrapping_loses_no_word():
    text = help_of("run")

    assert "the vendor is anthropic, openai, openai-chat, gemini, openrouter, ollama," in " ".join(
        text.split()
    )
    assert re.search(r"^  --model VENDOR/NAME {6}the .*\n {27}\S", text, re.M)
    assert '\n  -> {"id":"1",' in help_of("effects") and "}}\n  <- " in help_of("effects")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_example_parses(once, command):
    """--help is obeyed only once all the flags have been read, so nothing runs."""
    text = help_of(command)
    examples = [
        shlex.split(re.split(" [<>] ", x)[0]) for x in section(text, "Examples").splitlines()
    ]

    assert examples
    for program, name, *words in examples:
        done = once.ezaf(name, "--help", *words)
        assert (program, name, done.stderr, done.stdout) == ("ezaf", command, "", text)
        assert once.ezaf(name, "--help", "--no-such-flag", *words).returncode == 2
