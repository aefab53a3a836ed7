extends: workspace
default: deny
rules:
  - {effect: shell.run, command: "rm *", action: deny, reason: "nothing is deleted here"}
  - {effect: shell.run, command: "touch *", action: ask}
  - {effect: shell.run, command: greet, action: rewrite, set: {command: "echo {command}ings"}}
  - {effect: "fs.*", path: [secrets, "*.pem"], action: deny}
  - {effect: net.fetch, host: "*.example.invalid", port: 443, method: GET, action: ask}
  - {effect: mcp.call, server: notes, tool: "read*", action: allow}
budget: {turns: 100, tokens: 1000000, time: 1h, cost: 5}
prices:
  "anthropic/*": {input: 5, output: 25, cache_read: 0.5, cache_write: 6.25}
jail:
  memory: 2G
mcp:
  notes: {command: "true", args: [--stdio], env: {NOTES: here}}
