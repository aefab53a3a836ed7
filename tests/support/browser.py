"""Headless Chromium, driven over its DevTools pipe, in a network namespace of its own."""

import base64
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.host import need, until

KEYS = {"Tab": 9, "Enter": 13, "End": 35, "Home": 36, "ArrowUp": 38, "ArrowDown": 40}
# Chromium reads commands from descriptor 3, and answers on 4.
LAUNCH = 'exec "$@" 3<&0 4>&1 </dev/null >&2'


class Browser:
    def __init__(self):
        self.home = tempfile.TemporaryDirectory(prefix="ezaf-test-", ignore_cleanup_errors=True)
        apart = [need("unshare"), "--map-root-user", "--net", "--pid", "--kill-child"]
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"]
        self.process = subprocess.Popen(
            [*apart, "--mount-proc", "sh", "-c", LAUNCH, "sh", need("chromium"), *flags],
            env={"HOME": self.home.name, "TMPDIR": self.home.name, "PATH": "/usr/bin:/bin"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.count, self.unread, self.events, self.session = 0, b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1280, 900)

    def call(self, method, **params):
        self.count += 1
        command = {"id": self.count, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.unread:
                data = self.process.stdout.read1()
                assert data, "Chromium has gone"
                self.unread += data
            text, self.unread = self.unread.split(b"\0", 1)
            message = json.loads(text)
            if message.get("id") == self.count:
                assert "error" not in message, message
                return message["result"]
            self.events.append(message)

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def complaints(self):
        """Exceptions, and what the content security policy refused."""
        return self.seen("Runtime.exceptionThrown", "Log.entryAdded")

    def js(self, code):
        done = self.call("Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in done, done
        return done["result"].get("value")

    def settle(self):
        self.js("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def open(self, path):
        """Opens a copy, since the page is private to the user who made it."""
        copy = Path(shutil.copy(path, f"{self.home.name}/{self.count}.html"))
        self.events = []
        self.call("Page.navigate", url=copy.as_uri())
        until(lambda: self.call("Page.getFrameTree") and self.seen("Page.loadEventFired"), 90)

    def texts(self, selector):
        return self.js(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(x => x.innerText)"
        )

    def text(self, selector):
        return self.texts(selector)[0]

    def size(self):
        return self.js("document.querySelectorAll('*').length")

    def click(self, selector, text=""):
        """Clicks with the mouse on the first match that has this text."""
        point = self.js(f"""{{
            const all = [...document.querySelectorAll({json.dumps(selector)})];
            const element = all.find((x) => x.textContent.includes({json.dumps(text)}));
            element.scrollIntoView({{block: "nearest"}});
            const box = element.getBoundingClientRect();
            ({{x: box.x + box.width / 2, y: box.y + box.height / 2}});
        }}""")
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)
        self.settle()

    def press(self, *keys):
        for key in keys:
            text = "\r" if key == "Enter" else "" if key in KEYS else key
            fields = {"key": key, "windowsVirtualKeyCode": KEYS.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **fields)
            self.call("Input.dispatchKeyEvent", type="keyUp", **fields)
        self.settle()

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        self.process.kill()
        self.process.wait()
        self.home.cleanup()
