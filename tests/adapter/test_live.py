"""
A real model on a real server, which you start yourself on loopback:

    EZAF_LIVE_MODEL=openai/NAME EZAF_LIVE_URL=http://127.0.0.1:8000/v1 tests/run --full -k live
"""

import os

import pytest

from support.host import of_type

pytestmark = [pytest.mark.full, pytest.mark.timeout(600)]


def test_a_live_conversation(user):
    model, url = os.environ.get("EZAF_LIVE_MODEL"), os.environ.get("EZAF_LIVE_URL")
    if not model or not url:
        pytest.skip("it is opt-in: set EZAF_LIVE_MODEL and EZAF_LIVE_URL")
    flags = ["--model", model, "--base-url", url, "--max-tokens", "24"]
    effects = user.effects(*flags, env={"OPENAI_API_KEY": "none"})

    def ask(text, **more):
        return effects.value("model.complete", messages=[{"role": "user", "content": text}], **more)

    first = ask("What is the capital of France?")
    second = ask("And of Italy?", after=first["conversation"])

    assert "Paris" in first["text"] and effects.output("1", "text") == first["text"]
    assert len([x for x in of_type(effects.seen, "output") if x["id"] == "1"]) > 1
    assert second["usage"]["input_tokens"] > first["usage"]["input_tokens"] > 0
