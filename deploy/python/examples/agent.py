"""A whole agent. It holds no key and touches no file: the model and the shell are both effects.

python agent.py "count the files" [FLAG...]
"""

import sys
from typing import Any

import ezaf

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
BASH = {"name": "bash", "description": "Runs a command.", "input_schema": SCHEMA}


def answer(run: ezaf.Run, call: dict[str, Any]) -> dict[str, Any]:
    command = (call["input"] or {}).get("command")
    done = run.do("shell.run", command=command, timeout_ms=300_000, call=call["id"])
    ending = done.reason or f"exit {done.value['exit_code']}"
    content = f"{(done.stdout + done.stderr)[-16_000:]}[{ending}]"
    return {"role": "tool", "tool_call_id": call["id"], "content": content}


def main(task: str, *flags: str) -> None:
    with ezaf.Run(*flags) as run:
        ask: dict[str, Any] = {"tools": [BASH], "messages": [{"role": "user", "content": task}]}
        while (reply := run.do("model.complete", **ask).check().value)["tool_calls"]:
            answers = [answer(run, call) for call in reply["tool_calls"]]
            ask = {"after": reply["conversation"], "messages": answers}
    print(reply["text"])
    print(f"ledger {run.ledger}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
