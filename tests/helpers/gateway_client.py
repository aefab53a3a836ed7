"""What the scripts of test_gateway.py have at hand. It runs under `ezaf wrap`."""

import http.client
import json
import os
import socket
import urllib.parse

URL = next(value for name, value in os.environ.items() if name.endswith("_BASE_URL"))
PORT = urllib.parse.urlsplit(URL).port
link = http.client.HTTPConnection("127.0.0.1", PORT, timeout=60)


def say(value):
    print(json.dumps(value), flush=True)


def start(path, body, headers=None, method="POST"):
    link.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
    return link.getresponse()


def post(*request):
    response = start(*request)
    try:
        text, whole = response.read(), True
    except http.client.IncompleteRead as cut:
        text, whole = cut.partial, False
        link.close()
    headers = dict(response.getheaders())
    say({"status": response.status, "headers": headers, "text": text.decode(), "whole": whole})


def connect():
    return socket.create_connection(("127.0.0.1", PORT), timeout=60)


def talk(text):
    """Says all that comes back until the gateway closes the connection."""
    with connect() as line:
        line.sendall(text.encode())
        say(line.makefile("rb").read().decode())
