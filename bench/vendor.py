"""A vendor that answers at once, in a process of its own. The user's task says what it does."""

import functools
import json
import multiprocessing
import re
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from typing import Any

FIRST_TOKEN, TOKEN_GAP = 0.05, 0.002

Event = dict[str, Any]


def task(commands: int = 0, tokens: int = 0, pause: bool = False) -> str:
    """With `pause`, the last reply waits for Vendor.release(). A token is the time it was sent."""
    return f"commands={commands} tokens={tokens} pause={pause:d}"


def command(step: int) -> str:
    """Only a shell that runs it makes the word that the vendor looks for at the end."""
    return f"echo did-$(({step}))"


def stamps(count: int) -> Iterator[str]:
    for number in range(count):
        time.sleep(TOKEN_GAP if number else FIRST_TOKEN)
        yield f"@{time.monotonic_ns()}@"


def messages_reply(step: int, tool: str | None, tokens: int) -> Iterator[Event]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"reply{step}", "role": "assistant", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    if tool:
        block = {"type": "tool_use", "id": f"call{step}", "name": tool, "input": {}}
        arguments = json.dumps({"command": command(step)})
        deltas = iter([{"type": "input_json_delta", "partial_json": arguments}])
    else:
        block = {"type": "text", "text": ""}
        deltas = ({"type": "text_delta", "text": x} for x in (stamps(tokens) if tokens else "."))
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def responses_reply(step: int, tool: str | None, tokens: int) -> Iterator[Event]:
    item: Event = {"type": "message", "role": "assistant"}
    item["content"] = [{"type": "output_text", "text": "."}]
    if tool:
        arguments = {"cmd" if tool == "exec_command" else "command": command(step)}
        item = {"type": "function_call", "call_id": f"call{step}", "name": tool}
        item["arguments"] = json.dumps(arguments)
    yield {"type": "response.created", "response": {"id": f"reply{step}"}}
    for stage in ("added", "done"):
        yield {"type": f"response.output_item.{stage}", "output_index": 0, "item": item}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    response = {"id": f"reply{step}", "status": "completed", "usage": usage}
    yield {"type": "response.completed", "response": response}


def read_request(stream: BufferedReader) -> tuple[bytes, bytes]:
    head = b""
    while (line := stream.readline()) != b"\r\n":
        if not line:
            raise ConnectionResetError
        head += line
    length = re.search(rb"(?i)content-length: (\d+)", head)
    return head, stream.read(int(length[1]) if length else 0)


def chunks(responses: bool, step: int, tool: str | None, tokens: int) -> Iterator[bytes]:
    yield b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n"
    yield b"transfer-encoding: chunked\r\n\r\n"
    for event in (responses_reply if responses else messages_reply)(step, tool, tokens):
        data = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
        yield b"%x\r\n%s\r\n" % (len(data), data)
    yield b"0\r\n\r\n"


@functools.cache
def whole(responses: bool, step: int, tool: str | None) -> bytes:
    return b"".join(chunks(responses, step, tool, 0))


class Vendor:
    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.address = self.listener.getsockname()
        self.url = f"http://127.0.0.1:{self.address[1]}"
        self.finished, self.released = multiprocessing.Semaphore(0), multiprocessing.Semaphore(0)

    def await_tasks(self, count: int) -> int:
        """Waits for that many to have run all their commands. Returns how many did."""
        return next((n for n in range(count) if not self.finished.acquire(timeout=120)), count)

    def release(self, count: int) -> None:
        for _ in range(count):
            self.released.release()

    def reply(self, head: bytes, body: bytes) -> Iterable[bytes]:
        """The body is searched and not parsed, so as to take no time."""
        order = re.search(rb"commands=(\d+) tokens=(\d+) pause=(\d)", body)
        commands, tokens, pause = map(int, order.groups()) if order else (0, 0, 0)
        shell = re.search(rb'"name":"(\w*[bB]ash|exec_command)"', body)
        responses = b"/responses " in head
        step = body.count(b'"function_call_output"' if responses else b'"tool_use_id"')
        if shell and step < commands:
            return [whole(responses, step, shell[1].decode())]
        if shell and len(set(re.findall(rb"did-\d+", body))) == commands:
            self.finished.release()
            if pause:
                self.released.acquire()
        return chunks(responses, step, None, tokens) if tokens else [whole(responses, step, None)]

    def converse(self, client: socket.socket) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with client, client.makefile("rb") as stream, suppress(OSError):
            while True:
                for part in self.reply(*read_request(stream)):
                    client.sendall(part)

    def serve(self) -> None:
        while True:
            threading.Thread(target=self.converse, args=self.listener.accept()[:1]).start()


@contextmanager
def instant_vendor() -> Iterator[Vendor]:
    vendor = Vendor()
    server = multiprocessing.get_context("fork").Process(target=vendor.serve)
    server.start()
    try:
        yield vendor
    finally:
        server.kill()
        server.join()
        vendor.listener.close()
