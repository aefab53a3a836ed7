"""What `ezaf --help` says, for the tests that hold the manual to it."""

import functools
import re
import subprocess

from support.host import TOP

COMMANDS = sorted(
    name
    for path in TOP.glob("cli/commands/*.c")
    for name in re.findall(r"^const struct command (\w+)_command =", path.read_text(), re.M)
)


@functools.cache
def help_of(*command):
    argv = [TOP / "build/plain/ezaf", *command, "--help"]
    return subprocess.run(argv, env={}, capture_output=True, text=True, check=True).stdout


def section(text, heading):
    return text.split(f"\n{heading}:\n")[1].split("\n\n")[0]


def flags_in(text):
    return re.findall(r"^  (-\S+)", section(text, "Options"), re.M)
