# What the tasks about denials run into.
extends: ci
rules:
  - {effect: shell.run, command: "git push*", action: deny, reason: "only a maintainer may push"}
  - {effect: [fs.write, fs.edit], path: release.lock, action: deny, reason: "a release is under way"}
