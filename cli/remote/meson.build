sources = files(
  'address.c', 'checkout.c', 'folder.c', 'identity.c', 'mirror.c', 'remote.c', 'supervised.c', 'supervisor.c',
)
needs = [cli_ledger]
cli_remote = declare_dependency(
  dependencies: needs,
  link_with: static_library('cli-remote', sources, dependencies: needs),
)
