sources = files(
  'approve.c', 'doctor.c', 'fork.c', 'keygen.c', 'policy.c', 'prune.c', 'status.c',
)
needs = [cli_surfaces]
cli_commands = declare_dependency(
  dependencies: needs,
  link_with: static_library('cli-commands', sources, dependencies: needs),
)
