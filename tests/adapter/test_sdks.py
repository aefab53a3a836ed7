"""
After a recorded reply with reasoning and a tool call, EZAF sends what the vendor's own SDK sends.
Run by `tests/run --full`.
"""

import pytest

from support.host import KEY, SHARED
from support.vendor import Vendor

pytestmark = pytest.mark.full

SCHEMA = {"type": "object", "properties": {"x": {"type": "string"}}}
FUNCTION = {"name": "tool", "description": "Does it"}


def with_anthropic(url):
    import anthropic

    messages = [{"role": "user", "content": [{"type": "text", "text": "hi"}]}]
    same = {"model": "test-model", "max_tokens": 99, "tools": [FUNCTION | {"input_schema": SCHEMA}]}
    same["system"] = [{"type": "text", "text": "Be brief."}]
    client = anthropic.Anthropic(api_key=KEY, base_url=url)
    for _ in range(2):
        with client.messages.stream(messages=messages, **same) as stream:
            blocks = stream.get_final_message().content
        answer = {"type": "tool_result", "tool_use_id": blocks[-1].id, "content": "42"}
        messages += [
            {"role": "assistant", "content": blocks},
            {"role": "user", "content": [answer]},
        ]


def with_openai_chat(url):
    import openai
    from openai.lib.streaming.chat import ChatCompletionStreamState

    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hi"}]
    tools = [{"type": "function", "function": FUNCTION | {"parameters": SCHEMA}}]
    same = {"model": "test-model", "max_tokens": 99, "stream_options": {"include_usage": True}}
    client = openai.OpenAI(api_key=KEY, base_url=url)
    for _ in range(2):
        state = ChatCompletionStreamState()
        for chunk in client.chat.completions.create(
            messages=messages, tools=tools, stream=True, **same
        ):
            state.handle_chunk(chunk)
        said = state.get_final_completion().choices[0].message
        messages += [said, {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "42"}]


def with_openai(url):
    import openai

    items = [{"role": "user", "content": "hi"}]
    same = {"model": "test-model", "max_output_tokens": 99, "instructions": "Be brief."}
    same |= {"stream": True, "store": False, "include": ["reasoning.encrypted_content"]}
    same["tools"] = [FUNCTION | {"type": "function", "parameters": SCHEMA, "strict": False}]
    client = openai.OpenAI(api_key=KEY, base_url=url)
    for _ in range(2):
        events = client.responses.create(input=items, **same)
        items += [event.item for event in events if event.type == "response.output_item.done"]
        items += [{"type": "function_call_output", "call_id": items[-1].call_id, "output": "42"}]


def with_gemini(url):
    from google import genai

    tools = [{"function_declarations": [FUNCTION | {"parameters_json_schema": SCHEMA}]}]
    config = {"system_instruction": "Be brief.", "max_output_tokens": 99, "tools": tools}
    client = genai.Client(
        api_key=KEY, vertexai=False, http_options={"base_url": url, "api_version": "v1beta"}
    )
    chat = client.chats.create(model="test-model", config=config)
    (call,) = [x for chunk in chat.send_message_stream("hi") for x in chunk.function_calls or []]
    answer = genai.types.Part.from_function_response(name=call.name, response={"output": "42"})
    list(chat.send_message_stream(answer))


# What is left out: EZAF's cache marks, and fields that only describe a reply.
IGNORED = {"cache_control", "caller", "status", "index", "parsed_arguments"}


def normal(value):
    if isinstance(value, list):
        return [
            normal(item)
            for item in value
            if normal(item) != {"role": "model", "parts": [{"text": ""}]}
        ]
    if not isinstance(value, dict):
        return value
    # Gemini takes both spellings of a field.
    pairs = (
        (key.replace("parameters_json_schema", "parametersJsonSchema"), x)
        for key, x in value.items()
    )
    fields = {key: normal(x) for key, x in pairs if key not in IGNORED and x is not None}
    fields.get("systemInstruction", {}).pop("role", None)
    if "thoughtSignature" in fields:
        fields["thoughtSignature"] = fields["thoughtSignature"].translate(str.maketrans("-_", "+/"))
    return fields


@pytest.mark.parametrize(
    ("format", "recording", "with_sdk"),
    [
        ("anthropic", "anthropic/thinking-tool-call", with_anthropic),
        ("openai-chat", "openai-chat/tool-call", with_openai_chat),
        ("openai", "openai-responses/reasoning-tool-call", with_openai),
        ("gemini", "gemini/empty-arguments-signature", with_gemini),
    ],
    ids=["anthropic", "openai-chat", "openai", "gemini"],
)
def test_the_second_request(user, monkeypatch, format, recording, with_sdk):
    path = SHARED / f"streams/{recording}.sse"
    if not path.exists():
        pytest.skip("there are no recordings here")
    monkeypatch.setattr("os.environ", {"HOME": str(user.home)})
    vendor = Vendor(format)
    for _ in range(4):
        vendor.raw(path.read_bytes(), content_type="text/event-stream")

    with_sdk(vendor.url)
    effects = user.effects(*vendor.flags, "--max-tokens", "99", env=vendor.env)
    start = {"system": "Be brief.", "tools": [FUNCTION | {"input_schema": SCHEMA}]}
    first = effects.value("model.complete", messages=[{"role": "user", "content": "hi"}], **start)
    answer = {"role": "tool", "tool_call_id": first["tool_calls"][0]["id"], "content": "42"}
    effects.value("model.complete", after=first["conversation"], messages=[answer])
    vendor.close()

    assert vendor.seen[3][0] == vendor.seen[1][0]
    assert normal(vendor.requests[3]) == normal(vendor.requests[1])
