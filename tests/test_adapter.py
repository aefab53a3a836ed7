"""model.complete: the two wire formats, and what becomes of each failure."""

import json
import socket
import ssl
import threading

import pytest

from support.host import KEY, SHARED, of_type
from support.vendor import Vendor, bash

HI = [{"role": "user", "content": "hi"}]
TOOL = {"name": "bash", "description": "Runs it", "input_schema": {"type": "object"}}
RECORDINGS = [
    path
    for format in ("anthropic", "openai-chat")
    for path in sorted(SHARED.glob(f"streams/{format}/*.sse"))
]
recordings = pytest.mark.parametrize(
    "path",
    RECORDINGS or [pytest.param(None, marks=pytest.mark.skip("there are no recordings here"))],
    ids=lambda path: path and f"{path.parent.name}/{path.stem}",
)


def connect(host, vendor, *flags):
    return host.effects(*vendor.flags, *flags, env=vendor.env)


def replay(host, format, stream):
    """The one result of the stream cut at every byte."""
    done = host.call(host.bin / "replay-stream", format, host.write("stream", stream))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@recordings
@pytest.mark.timeout(600)
def test_recordings_cut_at_any_byte(user, path):
    expected = json.loads(path.with_suffix(".expected.json").read_text())
    vendor = Vendor(path.parent.name).raw(*(bytes([byte]) for byte in path.read_bytes()))
    effects = connect(user, vendor)

    result = effects.do("model.complete", messages=HI)
    vendor.close()

    got = result["value"] | {"error": result["status"] != "ok"}
    assert {name: got[name] for name in expected} == expected
    assert effects.output("1", "text") == expected["text"]
    # The work grows with the square of the length.
    if not user.sanitized or path.stat().st_size < 4000:
        got = replay(user, path.parent.name, path.read_bytes())
        assert {name: got[name] for name in expected} == expected


def test_our_own_stream_cut_at_any_byte(user, vendor):
    thought = {"thinking": "hm", "signature": "signed"}
    stream = b"".join(vendor.events(thought, "naïve 🙂", bash("ls"), ("read", "")))

    got = replay(
        user, vendor.format, stream.replace(b"\\u00ef", "ï".encode()).replace(b"\n", b"\r\n")
    )

    assert (got["text"], got["shown"], got["error"]) == ("naïve 🙂", "naïve 🙂", False)
    assert [call["input"] for call in got["tool_calls"]] == [{"command": "ls"}, {}]
    assert got["reasoning"][0]["signature"] == "signed"
    counts = {"input": 10, "output": 5, "cache_read": 4, "cache_write": 0}
    assert got["usage"] == {f"{name}_tokens": count for name, count in counts.items()}


def test_quirks_of_compatible_servers(user):
    def stream(*deltas, end="data: [DONE]"):
        lines = [f"data: {json.dumps({'choices': [{'delta': x}]})}\n\n" for x in deltas]
        return replay(user, "openai-chat", "".join(lines) + end)

    calls = [{"index": 0, "id": x, "function": {"name": x, "arguments": "{}"}} for x in "ab"]
    got = stream(*({"tool_calls": [call]} for call in calls))
    assert [x["id"] for x in got["tool_calls"]] == ["a", "b"] and got["finish"] == "tools"
    assert stream({"content": "x"}, end='error: {"message":"full"}\n\ndata: [DONE]\n\n')["error"]
    assert stream({"reasoning_content": "hm"})["reasoning"][0]["reasoning_content"] == "hm"


def test_the_request_has_the_vendors_shape(user, vendor):
    thought = {"thinking": "let me see", "signature": "c2lnbmVk"}
    vendor.reply(thought, "Looking.", bash("ls")).reply("Done.")
    effects = connect(user, vendor, "--thinking", "high", "--max-tokens", "99")

    first = effects.value("model.complete", system="Be brief.", tools=[TOOL], messages=HI)
    answer = {"role": "tool", "tool_call_id": "c0-2", "content": "a b", "is_error": True}
    effects.value("model.complete", after=first["conversation"], messages=[answer])

    assert effects.output("1", "thinking") == "let me see"
    common = {"model": "test-model", "stream": True, "max_tokens": 99}
    cached = {"cache_control": {"type": "ephemeral"}}
    if vendor.anthropic:
        assert vendor.seen[1][1]["anthropic-version"] == "2023-06-01"
        use = {"type": "tool_use", "id": "c0-2", "name": "bash", "input": {"command": "ls"}}
        result = {"type": "tool_result", "tool_use_id": "c0-2", "content": "a b", "is_error": True}
        said = [{"type": "thinking"} | thought, {"type": "text", "text": "Looking."}, use]
        assert vendor.requests[1] == common | {
            "thinking": {"type": "adaptive"},
            "output_config": {"effort": "high"},
            "system": [{"type": "text", "text": "Be brief."} | cached],
            "tools": [TOOL],
            "messages": [
                {"role": "user", "content": [{"type": "text", "text": "hi"} | cached]},
                {"role": "assistant", "content": said},
                {"role": "user", "content": [result | cached]},
            ],
        }
    else:
        assert vendor.seen[1][0] == "/v1/chat/completions"
        function = {"name": "bash", "description": "Runs it", "parameters": {"type": "object"}}
        call = {"name": "bash", "arguments": '{"command":"ls"}'}
        detail = {"type": "reasoning.text", "text": "let me see", "signature": "c2lnbmVk"}
        said = {
            "role": "assistant",
            "content": "Looking.",
            "tool_calls": [{"id": "c0-2", "type": "function", "function": call}],
            "reasoning_details": [detail | {"index": 0}],
        }
        assert vendor.requests[1] == common | {
            "stream_options": {"include_usage": True},
            "reasoning_effort": "high",
            "tools": [{"type": "function", "function": function}],
            "messages": [
                {"role": "system", "content": "Be brief."},
                *HI,
                said,
                {"role": "tool", "tool_call_id": "c0-2", "content": "a b"},
            ],
        }


def test_nothing_makes_the_vendor_reach_out(user, vendor):
    effects = connect(user, vendor)
    image = {"type": "image", "source": {"type": "url", "url": "https://example.invalid/"}}
    for args in (
        {"messages": HI, "tools": [TOOL | {"type": "web_search_20250305"}]},
        {"messages": HI, "mcp_servers": []},
        {"messages": HI, "model": "other:online"},
        {"messages": [{"role": "user", "content": [image]}]},
    ):
        assert effects.do("model.complete", **args)["status"] == "error"
    assert not vendor.requests

    smuggled = image | {"vendor": vendor.format, "signature": "x"}
    said = {"role": "assistant", "content": "x", "reasoning": [smuggled]}
    vendor.reply("ok")
    effects.value("model.complete", messages=[*HI, said, *HI], tools=[TOOL])
    assert "image" not in json.dumps(vendor.requests)


def test_retries_until_the_vendor_answers(user, vendor):
    vendor.error(529, "busy", retry_after_ms="10").error(429, "slow", retry_after_ms="10")
    done = vendor.raw(b"<html>", status=502, retry_after="1").reply("ok").run(user, "go")

    assert (done.returncode, done.stdout) == (0, "ok\n")
    assert "retry 3 of 4 in 1.0 s" in done.stderr


@pytest.mark.parametrize(
    ("status", "said", "headers", "tries", "message"),
    [
        (401, "bad", {}, 1, "rejected the key"),
        (404, "model: test-model", {}, 1, "Check --model"),
        (400, "too many tools", {}, 1, "too many tools"),
        (429, "insufficient_quota", {}, 1, "billing"),
        (500, "broken", {"x_should_retry": "false"}, 1, "Try again later"),
        (500, "broken", {"retry_after_ms": "1"}, 5, "Try again later"),
    ],
)
def test_a_refusal_is_one_clear_message(user, vendor, status, said, headers, tries, message):
    for _ in range(6):
        vendor.error(status, said, **headers)
    done = vendor.run(user, "go")

    assert (done.returncode, done.stdout, len(vendor.requests)) == (1, "", tries)
    assert done.stderr.count(message) == 1 and f"HTTP {status}" in done.stderr
    assert user.records()[-1]["outcome"] == "failed"


def test_an_unreachable_vendor(user, anthropic):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        done = anthropic.run(user, "--base-url", url, "go")

    assert done.returncode == 1 and f"cannot reach {url}" in done.stderr


def test_silence_ends_at_the_idle_timeout(user, vendor):
    never = threading.Event()
    done = vendor.reply("so far", never).run(user, "--idle-timeout", "0.5", "go")
    never.set()

    assert (done.returncode, done.stdout) == (1, "so far\n") and "--idle-timeout" in done.stderr
    assert of_type(user.records(), "result")[-1]["status"] == "timeout"


def test_a_page_that_is_no_stream(user, vendor):
    assert "cut short" in vendor.raw(b"<html>Log in</html>").run(user, "go").stderr
    assert "malformed stream" in vendor.raw(b"data: {oops\n\n").run(user, "go").stderr


def test_cancel_and_go_on(user, vendor):
    never = threading.Event()
    effects = connect(user, vendor.reply("start", never).reply("second"))
    first = effects.request("model.complete", messages=HI)
    effects.wait(lambda: effects.output(first))

    effects.send(id=first, type="cancel")

    assert effects.result(first)["status"] == "cancelled"
    assert effects.value("model.complete", messages=HI)["text"] == "second"
    never.set()


def test_a_reply_longer_than_the_window(user, vendor):
    parts = ["é" * 50000, *"x" * 5000] * 3
    if vendor.anthropic:
        parts = ["".join(parts)] * 2
    effects = connect(user, vendor.reply(*parts))

    assert effects.value("model.complete", messages=HI)["text"] == "".join(parts)
    assert effects.output("1") == "".join(parts)


def test_tls_is_verified(user):
    user.outside(
        "cd ~; mkdir certs; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
        "-subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout tls.key "
        "-out certs/ca-certificates.crt"
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(user.home / "certs/ca-certificates.crt", user.home / "tls.key")
    vendor = Vendor("anthropic", tls).reply("secure")

    done = vendor.run(user, "go")
    assert done.returncode == 1 and "CA certificates" in done.stderr and not vendor.requests

    trusting = f"mount --bind ~/certs /etc/ssl/certs; exec ezaf run {' '.join(vendor.flags)} go"
    done = user.call("unshare", "-rm", "sh", "-ec", trusting, env=vendor.env)
    assert done.stdout == "secure\n" and vendor.seen[0][1]["x-api-key"] == KEY, done.stderr
    vendor.close()
