"""The gateway under `ezaf wrap`, and the adapter's `raw` argument under `ezaf effects`."""

import json
import sysconfig
import threading
from pathlib import Path

import pytest

from support.host import KEY, TOP, descendant, of_type, peak_mib, until
from support.vendor import Vendor, bash

CLIENT = (TOP / "tests/helpers/gateway_client.py").read_text()
USAGE = {"input_tokens": 10, "output_tokens": 5, "cache_read_tokens": 4, "cache_write_tokens": 0}
MESSAGES = "/v1/messages"
GEMINI = "/v1beta/models/other:"
INPUT = {"command": "ls"}

# A reply that is not streamed, with text and a call.
WHOLE = {
    "anthropic": {
        "content": [
            {"type": "text", "text": "Hello"},
            {"type": "tool_use", "id": "c", "name": "bash", "input": INPUT},
        ],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 6, "cache_read_input_tokens": 4, "output_tokens": 5},
    },
    "openai": {
        "status": "completed",
        "error": None,
        "output": [
            {"type": "message", "content": [{"type": "output_text", "text": "Hello"}]},
            {
                "type": "function_call",
                "call_id": "c",
                "name": "bash",
                "arguments": json.dumps(INPUT),
            },
        ],
        "usage": {
            "input_tokens": 10,
            "output_tokens": 5,
            "input_tokens_details": {"cached_tokens": 4},
        },
    },
    "openai-chat": {
        "choices": [
            {
                "message": {
                    "content": "Hello",
                    "tool_calls": [
                        {"id": "c", "function": {"name": "bash", "arguments": json.dumps(INPUT)}}
                    ],
                },
                "finish_reason": "tool_calls",
            }
        ],
        "usage": {
            "prompt_tokens": 10,
            "completion_tokens": 5,
            "prompt_tokens_details": {"cached_tokens": 4},
        },
    },
    "gemini": {
        "candidates": [
            {
                "content": {
                    "parts": [{"text": "Hello"}, {"functionCall": {"name": "bash", "args": INPUT}}]
                },
                "finishReason": "STOP",
            }
        ],
        "usageMetadata": {
            "promptTokenCount": 10,
            "cachedContentTokenCount": 4,
            "candidatesTokenCount": 5,
        },
    },
}


def request(format, stream=True, text="hi"):
    """A path and a body."""
    if format == "gemini":
        verb = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return GEMINI + verb, {"contents": [{"role": "user", "parts": [{"text": text}]}]}
    said = [{"role": "user", "content": text}]
    body = {"model": "other", "stream": stream}
    if format == "openai":
        return "/v1/responses", body | {"input": said, "store": False}
    if format == "anthropic":
        return MESSAGES, body | {"messages": said, "max_tokens": 99}
    usage = {"stream_options": {"include_usage": True}} if stream else {}
    return "/v1/chat/completions", body | {"messages": said} | usage


ASKED = request("anthropic")[1]


def whole(vendor, body, **headers):
    vendor.raw(json.dumps(body).encode(), content_type="application/json", **headers)


def raw(run, format="anthropic", body=None, args=None, **more):
    given = {"format": format, "stream": True, "body": body or request(format)[1]} | more
    return run.do("model.complete", raw=given, **(args or {}))


def test_raw_gives_a_head_and_then_the_vendors_bytes(user, vendor):
    events = vendor.events("Hello", bash("ls"))
    vendor.raw(*events, request_id="req_1", set_cookie="a=b")
    run = user.effects(*vendor.flags, env=vendor.env)
    result = raw(run, vendor.format)
    head, text = run.output("1").split("\n", 1)
    assert json.loads(head) == {"status": 200, "headers": {"request-id": "req_1"}}
    assert text == b"".join(events).decode()
    assert (result["value"]["text"], result["value"]["usage"]) == ("Hello", USAGE)
    assert "test-model" in json.dumps([vendor.requests[0].get("model"), vendor.seen[0][0]])


def test_the_adapter_trusts_nothing_of_a_raw_request(user, anthropic):
    run = user.effects(*anthropic.flags, env=anthropic.env)
    for bad, said in [
        ({"headers": {"anthropic-beta": "a\r\nhost: elsewhere"}}, "one line"),
        ({"format": "gemini"}, "--model gemini/NAME"),
        ({"path": "/v1/files"}, "path"),
        ({"changes": []}, "either"),
        ({"args": {"model": "m:online"}}, "vendor-side"),
        ({"args": {"model": "M:ONLINE"}}, "vendor-side"),
        ({"args": {"model": "gpt-4o-search-preview"}}, "vendor-side"),
        ({"args": {"system": "Be brief."}}, "belong in its body"),
    ]:
        assert said in raw(run, **bad)["reason"]
    assert anthropic.requests == []

    anthropic.reply("Hello")
    headers = {"x-api-key": "theirs", "host": "elsewhere", "anthropic-beta": "a,b"}
    result = raw(run, headers=headers, args={"model": "seen", "max_tokens": 7})
    assert result["value"]["dropped"] == ["headers"]
    assert anthropic.requests == [ASKED | {"model": "seen", "max_tokens": 7}]
    sent = anthropic.seen[0][1]
    assert (sent.get_all("x-api-key"), sent["anthropic-beta"]) == ([KEY], "a,b")
    assert sent.get_all("host") == [f"127.0.0.1:{anthropic.port}"]


def test_changes_apply_to_a_body_that_is_held(user, anthropic):
    anthropic.reply("one").reply("two")
    run = user.effects(*anthropic.flags, env=anthropic.env)
    name = raw(run)["value"]["conversation"]

    def change(*changes, **more):
        given = {"format": "anthropic", "stream": True, "changes": changes} | more
        return run.do("model.complete", raw=given, after=name)

    more = {"role": "user", "content": "more"}
    assert change({"at": ["messages", 5], "value": more})["code"] == "unknown_conversation"
    assert change({"at": ["messages", 1], "value": more}, replaces=True)["status"] == "ok"
    assert anthropic.requests[1]["messages"] == [*ASKED["messages"], more]
    assert change()["code"] == "unknown_conversation"


def test_heavy_bodies_push_earlier_ones_out(once, anthropic):
    anthropic.respond = lambda body: ["ok"]
    run = once.effects(*anthropic.flags, env=anthropic.env)
    tool = {"name": "x", "input_schema": {"type": "object", "examples": [{}] * 150000}}
    bodies = [ASKED | {"system": str(n), "tools": [tool]} for n in range(16)]
    names = [raw(run, body=body)["value"]["conversation"] for body in bodies]

    def again(name):
        given = {"format": "anthropic", "stream": True, "changes": []}
        return run.do("model.complete", raw=given, after=name)

    assert peak_mib(descendant(run.process.pid, "ezaf-model-adap")) < 200
    assert again(names[-2])["code"] == "unknown_conversation"
    assert again(names[-1])["status"] == "ok"


def test_a_cancelled_call_is_charged_an_estimate(user, vendor):
    gate = threading.Event()
    vendor.reply("word " * 80, gate)
    run = user.effects(*vendor.flags, env=vendor.env)
    id = run.request("model.complete", messages=[{"role": "user", "content": "x" * 4000}])
    run.wait(lambda: run.output(id))
    run.send(type="cancel", id=id)
    usage = run.result(id)["value"]["usage"]
    gate.set()
    assert usage["estimated"] and 100 <= usage["output_tokens"] < 150
    # Only Anthropic has counted the prompt by then.
    assert usage["input_tokens"] in ([10] if vendor.format == "anthropic" else range(1000, 1100))


def script(text):
    return ["--", "python3", "-c", CLIENT + text]


def wrapped(host, vendor, text, *flags):
    done = host.ezaf("wrap", *vendor.flags, *flags, *script(text), env=vendor.env)
    assert done.returncode == 0, done.stdout + done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def posted(host, vendor, *requests, flags=()):
    host.write("requests.json", json.dumps(requests))
    return wrapped(host, vendor, "for r in json.load(open('requests.json')): post(*r)", *flags)


def calls(host, kind="result"):
    return [x for x in of_type(host.records(), kind) if x["effect"] == "model.complete"]


def message(response):
    return json.loads(response["text"])["error"]["message"]


def test_streamed_and_whole_calls_pass_unchanged(user, vendor):
    events = vendor.events("Hello", bash("ls"))
    vendor.raw(*events, content_type="text/event-stream", x_request_id="req_1")
    whole(vendor, WHOLE[vendor.format])
    asked = [request(vendor.format, stream) for stream in (True, False)]
    own = dict.fromkeys(["x-api-key", "authorization", "x-goog-api-key", "cookie"], "theirs")
    streamed, plain = posted(user, vendor, *[(*x, own) for x in asked])

    assert [x[0] for x in vendor.seen] == [x[0] for x in asked]
    assert vendor.requests == [x[1] for x in asked]
    assert all(KEY in str(x[1]) and "theirs" not in str(x[1]) for x in vendor.seen)
    assert (streamed["text"], streamed["whole"]) == (b"".join(events).decode(), True)
    assert streamed["headers"]["x-request-id"] == "req_1"
    assert json.loads(plain["text"]) == WHOLE[vendor.format]
    values = [x["value"] for x in calls(user)]
    assert [(x["text"], x["usage"]) for x in values] == [("Hello", USAGE)] * 2
    assert [x["tool_calls"][0]["input"] for x in values] == [INPUT] * 2
    assert {x["origin"] for x in calls(user, "request")} == {"gateway"}


def test_a_stream_is_not_held_up_and_hanging_up_cancels_it(user, vendor):
    gate = threading.Event()
    vendor.reply("first", gate).reply("second")
    asked = request(vendor.format)
    text = f"""
next(line for line in start(*{asked}) if b"first" in line)
link.close()
post(*{asked})
input()
"""
    process = user.start("wrap", *vendor.flags, *script(text), env=vendor.env)
    assert "second" in json.loads(process.stdout.readline())["text"]
    cancelled = until(lambda: [x for x in calls(user) if x["status"] == "cancelled"])
    gate.set()
    process.communicate(b"\n", 30)
    assert cancelled[0]["value"]["usage"]["estimated"]


def test_an_openai_run_serves_both_its_formats_and_no_other(user):
    vendor, chat = Vendor("openai"), Vendor("openai-chat")
    events = chat.events("Hello")
    vendor.raw(*events)
    path, body = request("openai-chat")
    del body["stream_options"]
    served, other = posted(user, vendor, (path, body), request("gemini"))
    vendor.close()
    chat.close()
    # The usage that a budget needs is asked for, and kept from a caller that did not ask.
    assert served["text"].split() == b"".join(events[:-2] + events[-1:]).decode().split()
    assert vendor.requests == [body | {"stream_options": {"include_usage": True}}]
    assert calls(user)[0]["value"]["usage"] == USAGE
    assert other["status"] == json.loads(other["text"])["error"]["code"] == 400
    assert "this run's vendor is openai" in message(other)


def test_counting_costs_no_turn_and_a_spent_budget_refuses(user, vendor):
    path, body = request(vendor.format)
    counting = {
        "anthropic": [("/v1/messages/count_tokens", body)],
        "openai": [("/v1/responses/input_tokens", body)],
        "gemini": [(GEMINI + "countTokens", body)],
    }.get(vendor.format, [])
    for _ in counting:
        whole(vendor, {"tokens": 3})
    vendor.reply("Hello")
    *counted, served, refused = posted(
        user, vendor, *counting, (path, body), (path, body), flags=["--budget-turns", "1"]
    )
    assert [x["text"] for x in counted] == ['{"tokens": 3}'] * len(counting)
    assert [x[0] for x in vendor.seen] == [x[0] for x in counting] + [path]
    assert (served["status"], refused["status"]) == (200, 400)
    assert "budget" in message(refused) and refused["headers"]["x-should-retry"] == "false"


def test_the_policy_sees_the_model_that_is_asked_for(user, anthropic):
    anthropic.reply("Hello")
    flags = user.policy("rules: [{effect: model.complete, model: anthropic/other, action: allow}]")
    asked = [(MESSAGES, ASKED | {"model": name}) for name in ("dear", "other")]
    assert [x["status"] for x in posted(user, anthropic, *asked, flags=flags)] == [400, 200]
    assert anthropic.requests == [ASKED]


def test_a_models_name_cannot_lead_to_another_path(user):
    vendor = Vendor("gemini")
    names = ["../files/x", "..%2Ffiles", "models/dear", "a:predict%3F", "a%23"]
    body = request("gemini")[1]
    answers = posted(user, vendor, *[(f"/v1beta/models/{x}:generateContent", body) for x in names])
    vendor.close()
    assert all("bare name" in message(x) for x in answers) and vendor.seen == []


def test_what_is_dropped_is_recorded_and_what_is_refused_is_not_sent(user, anthropic):
    anthropic.reply("Hello")
    own, search = {"name": "own", "input_schema": {}}, {"type": "web_search_20250305"}
    image = {"type": "image", "source": {"type": "url", "url": "http://example.invalid/"}}
    betas = {"Anthropic-Beta": "one,two", "anthropic-version": "2026-10-21"}
    served, refused = posted(
        user,
        anthropic,
        (MESSAGES + "?beta=true", ASKED | {"tools": [search, own], "novel": 1}, betas),
        (MESSAGES, ASKED | {"messages": [{"role": "user", "content": [image]}]}),
    )
    assert anthropic.requests == [ASKED | {"tools": [own]}]
    assert [anthropic.seen[0][1].get_all(x) for x in betas] == [[x] for x in betas.values()]
    assert served["headers"]["x-ezaf-dropped"] == "tools:web_search_20250305, novel"
    assert calls(user)[0]["value"]["dropped"] == ["tools:web_search_20250305", "novel"]
    assert refused["status"] == 400 and "messages.content.source:url" in message(refused)


def test_a_vendors_failure_reaches_the_caller_once_and_without_the_key(user, anthropic):
    anthropic.error(429, f"slow down, {KEY[3:20]}", retry_after="1", request_id=KEY)
    anthropic.error(401, f"{KEY[:7]}***{KEY[-4:]}")
    anthropic.raw(status=307, location=anthropic.url)
    stream = b"".join(anthropic.events(f"the key is {KEY}."))
    cut = stream.index(KEY.encode()) + 12
    anthropic.raw(stream[:cut], stream[cut:])
    anthropic.reply("half", None)
    limited, rejected, moved, echoed, broken = posted(user, anthropic, *[(MESSAGES, ASKED)] * 5)
    assert len(anthropic.requests) == 5
    assert (limited["status"], limited["headers"]["retry-after"]) == (429, "1")
    assert message(limited) == "slow down, [redacted]"
    assert limited["headers"]["request-id"] == "[redacted]"
    assert rejected["status"] == 401 and "ANTHROPIC_API_KEY" in message(rejected)
    assert KEY[-4:] not in rejected["text"]
    assert moved["status"] == 502 and "location" not in moved["headers"]
    assert echoed["text"] == stream.decode().replace(KEY, "[redacted]")
    assert "half" in broken["text"] and not broken["whole"]
    assert calls(user)[-1]["value"]["usage"]["estimated"]


def test_the_ledger_holds_each_message_once(user, anthropic):
    """A long conversation, with a cache mark that moves, and a subagent's in the middle of it."""

    def conversation(who, length):
        said = [{"type": "text", "text": f"<{who} {i}>" + "x" * 2000} for i in range(length)]
        said[-1]["cache_control"] = {"type": "ephemeral"}
        turns = [{"role": "user", "content": [x]} for x in said]
        return ASKED | {"system": "<system>" + "x" * 2000, "messages": turns}

    bodies = [conversation("main", n) for n in range(1, 11)]
    bodies[5:5] = [conversation("sub", n) for n in range(1, 21)]
    anthropic.respond = lambda body: ["ok"]
    posted(user, anthropic, *[(MESSAGES, x) for x in bodies])
    assert anthropic.requests == bodies
    recorded = json.dumps(user.records())
    assert [recorded.count(x) for x in ["<system>", "<main 1>", "<main 8>", "<sub 3>"]] == [1] * 4


def test_a_body_is_sent_whole_if_its_base_is_gone(user, anthropic):
    """Calls whose callers vanish push it out of the adapter, and the gateway never hears."""
    gate = threading.Event()
    anthropic.respond = lambda body: ["Hello"] if "system" in body else ["Hello", gate]
    bodies = [ASKED | {"system": "x" * 2000, "messages": ASKED["messages"] * n} for n in (1, 2)]
    text = f"""
import struct
post("{MESSAGES}", {bodies[0]})
for number in range(16):
    response = start("{MESSAGES}", dict(model=str(number), stream=True))
    link.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    link.close()
post("{MESSAGES}", {bodies[1]})
"""
    assert "Hello" in wrapped(user, anthropic, text)[1]["text"]
    gate.set()
    assert anthropic.requests[-1] == bodies[1]
    assert "after" not in calls(user, "request")[-1]["args"]


def test_under_a_budget_many_calls_at_once_wait_their_turn(user, anthropic):
    gate = threading.Event()
    anthropic.respond = lambda body: ["Hello", gate]
    text = f"""
links = [http.client.HTTPConnection("127.0.0.1", PORT) for _ in range(12)]
for each in links:
    each.request("POST", "{MESSAGES}", json.dumps({ASKED}))
post("/unknown", "")
say([each.getresponse().status for each in links])
"""
    flags = [*anthropic.flags, "--budget-tokens", "1000"]
    process = user.start("wrap", *flags, *script(text), env=anthropic.env)
    process.stdout.readline()
    until(lambda: len(anthropic.requests) == 8)
    gate.set()
    assert json.loads(process.stdout.readline()) == [200] * 12
    assert process.wait(30) == 0


@pytest.mark.parametrize("kind", ["unfinished", "many values"])
def test_all_requests_together_are_held_to_a_limit(once, anthropic, kind):
    gate = threading.Event()
    anthropic.respond = lambda body: ["Hello", gate]
    tool = {"name": "x", "input_schema": {"type": "object", "examples": [{}] * 300000}}
    once.write(
        "body", json.dumps(ASKED | {"tools": [tool]}) if kind != "unfinished" else " " * 2**24
    )
    text = f"""
body, lines = open("body", "rb").read(), [connect() for _ in range(20)]
length = len(body) + {kind == "unfinished"}
for line in lines:
    line.sendall(b"POST {MESSAGES} HTTP/1.1\\r\\ncontent-length: %d\\r\\n\\r\\n" % length + body)
say(lines[-1].recv(999).decode())
input()
for line in lines:
    line.close()
while (response := start("{MESSAGES}", {ASKED})).status != 200:
    link.close()
say("Hello" in response.read().decode())
"""
    process = once.start("wrap", *anthropic.flags, *script(text), env=anthropic.env)

    refusal = json.loads(process.stdout.readline())

    assert refusal.startswith("HTTP/1.1 503") and "try again" in refusal
    assert peak_mib(descendant(process.pid, "ezaf-agent")) < 450
    gate.set()
    assert process.communicate(b"\n")[0] == b"true\n"


def test_a_large_request_and_a_large_reply(user, anthropic):
    events = anthropic.events(*["y" * 20000] * 100)
    anthropic.raw(*events)
    asked = request("anthropic", text="x" * 5_000_000)
    assert posted(user, anthropic, asked)[0]["text"] == b"".join(events).decode()
    assert anthropic.requests == [asked[1]]


def test_http_framing(user, anthropic):
    anthropic.respond = lambda body: ["Hello"]
    body, head = json.dumps(ASKED), f"POST {MESSAGES} HTTP/1.1\r\n"
    sized = f"Content-Length: {len(body)}\r\n"
    chunks = "".join(f"{len(x):x};a=b\r\n{x}\r\n" for x in (body[:20], body[20:])) + "0\r\nA: b\r\n"
    pipelined = f"{head}Transfer-Encoding: chunked\r\n\r\n{chunks}\r\n"
    pipelined += f"{head}{sized}Connection: close\r\n\r\n{body}"
    old = f"POST {MESSAGES} HTTP/1.0\r\n{sized}\r\n{body}"
    expecting = f"{head}{sized}Expect: 100-continue\r\n\r\n"
    text = f"""
talk({pipelined!r})
talk({old!r})
line = connect()
line.sendall({expecting.encode()})
say(line.recv(25).decode())
line.sendall({body.encode()})
say(line.recv(12).decode())
"""
    both, unchunked, *statuses = wrapped(user, anthropic, text)
    assert both.count("HTTP/1.1 200") == both.count("\r\n0\r\n\r\n") == 2
    assert unchunked.endswith('{"type": "message_stop"}\n\n')
    assert statuses == ["HTTP/1.1 100 Continue\r\n\r\n", "HTTP/1.1 200"]
    assert anthropic.requests == [ASKED] * 4


def test_what_is_not_a_call_gets_its_status(user, anthropic):
    deep = json.loads("[" * 40 + "]" * 40)
    cases = [
        (426, "/v1/responses", "", {"Upgrade": "websocket"}, "GET"),
        (404, "/v1/files", ASKED),
        (404, "/", "", {}, "HEAD"),
        (405, MESSAGES, "", {}, "GET"),
        (415, MESSAGES, ASKED, {"Content-Encoding": "zstd"}),
        (400, MESSAGES, "{"),
        (400, MESSAGES, {"messages": []}),
        (413, MESSAGES, ASKED | {"deep": deep}),
        # It is not even parsed, or it would be a 400.
        (413, MESSAGES, "[" + "0," * 600_000),
        (413, MESSAGES, "", {"Content-Length": "999999999"}),
        (400, MESSAGES, "", {"Content-Length": "0", "Transfer-Encoding": "chunked"}),
    ]
    answers = posted(user, anthropic, *[x[1:] for x in cases])
    assert [x["status"] for x in answers] == [x[0] for x in cases]
    assert anthropic.seen == []


# Each streams a reply, asks for one whole, and is then refused by the budget.
SDKS = {
    "anthropic": """
import anthropic
create = anthropic.Anthropic().messages.create
asked = dict(model="m", max_tokens=9, messages=[dict(role="user", content="hi")])
events = create(stream=True, **asked)
say("".join(x.delta.text for x in events if x.type == "content_block_delta"))
ask = lambda: create(**asked).content[0].text
""",
    "openai": """
import openai
create = openai.OpenAI().responses.create
say("".join(getattr(x, "delta", "") for x in create(model="m", input="hi", stream=True)))
ask = lambda: create(model="m", input="hi").output_text
""",
    "openai-chat": """
import openai
create = openai.OpenAI().chat.completions.create
asked = dict(model="m", messages=[dict(role="user", content="hi")])
say("".join(x.choices[0].delta.content or "" for x in create(stream=True, **asked)))
ask = lambda: create(**asked).choices[0].message.content
""",
    "gemini": """
from google import genai
client = genai.Client()
config = dict(system_instruction="Be brief.", thinking_config=dict(thinking_budget=9))
asked = dict(model="m", contents="hi", config=config)
say("".join(x.text or "" for x in client.models.generate_content_stream(**asked)))
ask = lambda: client.models.generate_content(**asked).text
""",
}


@pytest.mark.full
def test_a_script_on_the_official_sdk_works_unchanged(root, vendor):
    vendor.reply("Hel", "lo")
    whole(vendor, WHOLE[vendor.format])
    packages = Path(sysconfig.get_path("purelib")).resolve()
    text = f"import sys; sys.path.insert(0, '{packages}')" + SDKS[vendor.format]
    text += "say(ask())\ntry: ask()\nexcept Exception as refusal: say(str(refusal))"
    *said, refusal = wrapped(root, vendor, text, "--ro", packages, "--budget-turns", "2")
    assert said == ["Hello", "Hello"] and "budget" in refusal
    results = calls(root)
    assert [x["status"] for x in results] == ["ok", "ok", "denied"]
    assert [x["value"].get("dropped") for x in results[:2]] == [None, None]
