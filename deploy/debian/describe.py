"""describe.py EZAF SHARE: writes manual pages and shell completions from `ezaf --help`."""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A value is in capitals, or is a choice such as deny|park. The text may go on in indented lines.
OPTION = re.compile(r"^  (--[\w-]+)(?: ([A-Z[]\S*|\w+\|\S+))? +(.*(?:\n {6,}.*)*)", re.M)
COMMAND = re.compile(r"^  ([a-z][\w-]*) +(.*)", re.M)


@dataclass
class Option:
    name: str
    value: str
    text: str

    @property
    def choices(self) -> list[str]:
        return self.value.split("|") if re.fullmatch(r"[a-z]+(\|[a-z]+)+", self.value) else []

    @property
    def takes_path(self) -> bool:
        return bool(re.search("FILE|DIR|PATH", self.value))


@dataclass
class Command:
    name: str
    summary: str
    usage: str
    prose: str
    options: list[Option]


def ask(ezaf: str, *words: str) -> str:
    return subprocess.run(
        [ezaf, *words], env={}, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def read_command(ezaf: str, name: str, summary: str) -> Command:
    usage, rest = ask(ezaf, name, "--help").split("\n", 1)
    options = [Option(x, value, " ".join(text.split())) for x, value, text in OPTION.findall(rest)]
    options.append(Option("--help", "", "list the options"))
    usage = usage.removeprefix("Usage: ").strip()
    return Command(name, summary, usage, OPTION.sub("", rest).strip(), options)


def roff(text: str) -> str:
    for plain, escaped in [("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("~", r"\(ti")]:
        text = text.replace(plain, escaped)
    return r"\&" + re.sub("`([^`]*)`", r"\\fB\1\\fR", text)


def paragraphs(prose: str) -> Iterator[str]:
    for paragraph in re.split("\n\n+", prose):
        yield ".PP"
        for line in paragraph.splitlines():
            yield from [".EX", roff(line), ".EE"] if line.startswith(" ") else [roff(line)]


def page(
    version: str,
    name: str,
    summary: str,
    usage: str,
    prose: str,
    heading: str,
    entries: list[tuple[str, str]],
    others: str,
) -> Iterator[str]:
    yield f'.TH {name.upper()} 1 "" "{version}" "EZAF manual"'
    yield from [".nh", ".ad l", ".SH NAME", rf"{name} \- {roff(summary)}"]
    yield from [".SH SYNOPSIS", roff(usage), ".SH DESCRIPTION", *list(paragraphs(prose))[1:]]
    yield f".SH {heading}"
    for term, text in entries:
        yield from [".TP", roff(term), roff(text)]
    yield from [".SH SEE ALSO", roff(f"{others}/usr/share/doc/ezaf/README.md")]


def bash(commands: list[Command]) -> Iterator[str]:
    yield "_ezaf() {"
    yield '\tlocal word=${COMP_WORDS[COMP_CWORD]} last=${COMP_WORDS[COMP_CWORD - 1]} words=""'
    yield '\tif [ "$COMP_CWORD" = 1 ]; then'
    yield f'\t\twords="{" ".join(x.name for x in commands)} --help --version"'
    yield "\telse"
    yield '\t\tcase "${COMP_WORDS[1]} $last $word" in'
    for command in commands:
        for option in (x for x in command.options if x.choices):
            yield f'\t\t"{command.name} {option.name} "*) words="{" ".join(option.choices)}" ;;'
        names = " ".join(x.name for x in command.options)
        yield f'\t\t"{command.name} "*" -"*) words="{names}" ;;'
    yield from ["\t\tesac", "\tfi", '\tmapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")']
    yield from ["}", "complete -o default -F _ezaf ezaf"]


def zsh(commands: list[Command]) -> Iterator[str]:
    def quoted(text: str) -> str:
        return re.sub(r"([][:\\])", r"\\\1", text).replace("'", "'\\''")

    yield from ["#compdef ezaf", "if (( CURRENT == 2 )); then", "\tlocal -a names=("]
    yield from (f"\t\t'{x.name}:{quoted(x.summary)}'" for x in commands)
    yield from ["\t)", "\t_describe command names", "\treturn", "fi"]
    yield from ["shift words", "(( CURRENT-- ))", "case $words[1] in"]
    for command in commands:
        yield f"{command.name}) _arguments -S \\"
        for x in command.options:
            action = f"({' '.join(x.choices)})" if x.choices else "_files" if x.takes_path else " "
            value = f":{quoted(x.value)}:{action}" if x.value else ""
            yield f"\t'*{x.name}[{quoted(x.text)}]{value}' \\"
        yield "\t'*:file:_files' ;;"
    yield "esac"


def fish(commands: list[Command]) -> Iterator[str]:
    def quoted(text: str) -> str:
        return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"

    for command in commands:
        summary = quoted(command.summary)
        yield f"complete -c ezaf -n __fish_use_subcommand -f -a {command.name} -d {summary}"
        when = quoted(f"contains -- {command.name} (commandline -opc)[2]")
        for x in command.options:
            value = " -r" if x.takes_path else " -x" if x.value else ""
            value += f" -a {quoted(' '.join(x.choices))}" if x.choices else ""
            yield f"complete -c ezaf -n {when} -l {x.name[2:]}{value} -d {quoted(x.text)}"


def main(ezaf: str, share: str) -> None:
    top, version = ask(ezaf, "--help"), ask(ezaf, "--version").strip()
    commands = [read_command(ezaf, *row) for row in COMMAND.findall(top)]
    prose = re.sub("Usage: .*", "", COMMAND.sub("", top))
    files = {
        "bash-completion/completions/ezaf": bash(commands),
        "zsh/vendor-completions/_ezaf": zsh(commands),
        "fish/vendor_completions.d/ezaf.fish": fish(commands),
        "man/man1/ezaf.1": page(
            version,
            "ezaf",
            "run coding agents away from the key and the network",
            re.findall("Usage: (.*)", top)[0],
            prose,
            "COMMANDS",
            [(f"`ezaf-{x.name}`(1)", x.summary) for x in commands],
            "",
        ),
    }
    for x in commands:
        options = [(f"`{o.name}` {o.value}".strip(), o.text) for o in x.options]
        files[f"man/man1/ezaf-{x.name}.1"] = page(
            version,
            f"ezaf-{x.name}",
            x.summary,
            x.usage,
            x.prose,
            "OPTIONS",
            options,
            "`ezaf`(1), ",
        )
    for name, lines in files.items():
        path = Path(share, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
