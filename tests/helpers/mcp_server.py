"""An MCP server on stdio whose tools misbehave to order. It notes what it hears in heard.jsonl."""

import contextlib
import json
import os
import queue
import sys
import threading
import time

OUT, REPLIES, TOOLS = threading.Lock(), queue.Queue(), {}


def write(data):
    with OUT:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def line(**message):
    return json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n"


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def tool(function):
    TOOLS[function.__name__] = function
    return function


def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.01)


@tool
def echo(request, words):
    """Says it back."""
    return text(words)


@tool
def about(request):
    return text(json.dumps({"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)}))


@tool
def read_note(request, path):
    try:
        with open(path) as file:
            return text(file.read())
    except OSError as error:
        return text(error.strerror) | {"isError": True}


@tool
def give(request, result):
    return result


@tool
def raw(request, parts):
    """Writes each [text, times], with a byte for a character and the request's id for ID."""
    whole = "".join(part * times for part, times in parts)
    write(whole.replace("ID", str(request["id"])).encode("latin-1"))


@tool
def progress(request, steps, until, padding=0):
    token = request["params"]["_meta"]["progressToken"]
    for step in range(1, steps + 1):
        params = {"progressToken": token, "progress": step, "total": steps}
        params["message"] = "working" + "." * padding
        write(line(method="notifications/progress", params=params))
    open("reported", "w").close()
    wait_for(until)
    return text(until)


@tool
def ask(request, method):
    write(line(id="mine", method=method))
    return text(json.dumps(REPLIES.get()))


@tool
def run(request, code):
    exec(code)
    return text("ran")


def list_tools(cursor):
    """Three to a page."""
    at = int(cursor or 0)
    tools = [
        {"name": name, "inputSchema": {"type": "object", "title": name}}
        | ({"description": function.__doc__} if function.__doc__ else {})
        for name, function in TOOLS.items()
    ]
    more = {"nextCursor": str(at + 3)} if at + 3 < len(tools) else {}
    return {"tools": tools[at : at + 3]} | more


def serve(request):
    method, params = request["method"], request["params"]
    if method in os.environ:
        answer = json.loads(os.environ[method])
    elif method == "initialize":
        wait_for(os.environ.get("START_AT", "."))
        info = {"serverInfo": {"name": "test", "version": "1"}, "capabilities": {"tools": {}}}
        answer = {"result": {"protocolVersion": params["protocolVersion"]} | info}
    elif method == "tools/list":
        answer = {"result": list_tools(params.get("cursor"))}
    elif method != "tools/call":
        answer = {"error": {"code": -32601, "message": "Method not found"}}
    elif params["name"] in TOOLS:
        try:
            result = TOOLS[params["name"]](request, **params.get("arguments", {}))
        except TypeError as error:
            result = text(str(error)) | {"isError": True}
        answer = result is not None and {"result": result}
    else:
        answer = {"error": {"code": -32602, "message": f"Unknown tool: {params['name']}"}}
    if answer:
        write(line(id=request["id"], **answer))


def main():
    print("the server's own log", file=sys.stderr, flush=True)
    with open("heard.jsonl", "a", buffering=1) as heard:
        for received in sys.stdin.buffer:
            message = json.loads(received)
            if len(received) < 1000:
                heard.write(received.decode())
            if "method" not in message:
                REPLIES.put(message)
            elif "id" in message:
                threading.Thread(target=serve, args=[message], daemon=True).start()
        heard.write('{"method": "end of input"}\n')
    with contextlib.suppress(KeyError):
        wait_for(os.environ["EXIT_AT"])
    os._exit(0)


main()
