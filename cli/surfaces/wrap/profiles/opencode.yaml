name: opencode
