"""A bare JSON-RPC client, for what an SDK would never send."""

import json

from support.host import Effects


class Rpc(Effects):
    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def notify(self, method, **params):
        self.send(jsonrpc="2.0", method=method, params=params)

    def request(self, method, **params):
        self.count += 1
        self.send(jsonrpc="2.0", id=self.count, method=method, params=params)
        return self.count

    def answers(self, id):
        return [x for x in self.seen if "method" not in x and x["id"] == id]

    def result(self, id):
        return self.wait(lambda: self.answers(id))[0]

    def value(self, method, **params):
        return self.do(method, **params)["result"]

    def error(self, method, **params):
        return self.do(method, **params)["error"]

    def heard(self, method):
        return [x for x in self.seen if x.get("method") == method]

    def refusals(self, *lines):
        """The codes for lines that are no request, once a later request has been answered."""
        for line in lines:
            self.write(line if isinstance(line, bytes) else json.dumps(line).encode())
            self.write(b"\n")
        assert self.error("no/such")["code"] == -32601
        return [x["error"]["code"] for x in self.answers(None)]
