sources = files(
  'batch/attempt.c', 'batch/check.c', 'batch/child.c', 'batch/command.c', 'batch/results.c',
  'batch/script.c', 'batch/service.c', 'batch/tasks.c', 'demo/demo.c', 'demo/vendor.c',
  'redteam/contract.c', 'redteam/range.c', 'redteam/redteam.c', 'redteam/scenery.c',
  'redteam/trial.c', 'redteam/verdict.c',
)
needs = [cli_ledger, cli_term, libevent_extra]
cli_lab = declare_dependency(
  dependencies: needs,
  link_with: static_library('cli-lab', sources, dependencies: needs),
)
in_ezaf_for_now += cli_lab

# Static, to run in any sandbox.
probe_sources = files(
  'redteam/contract.c', 'redteam/probe/files.c', 'redteam/probe/main.c', 'redteam/probe/network.c',
  'redteam/probe/privilege.c', 'redteam/probe/processes.c', 'redteam/probe/victim.c',
)
