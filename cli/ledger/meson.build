sources = files('last_use.c', 'ledger_view.c', 'runs.c', 'saved.c')
needs = [cli_config]
cli_ledger = declare_dependency(
  dependencies: needs,
  link_with: static_library('cli-ledger', sources, dependencies: needs),
)
