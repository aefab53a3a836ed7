# The agent may run commands and change files in the jail. This is also what holds without --policy.
default: deny
rules:
  - {effect: [model.complete, shell.run, "fs.*", user.ask], action: allow}
  - {effect: artifact.release, action: ask}
