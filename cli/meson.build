filters = custom_target(output: 'cli-filters.c', capture: true,
  command: executable('cli-filters', 'filter.c', dependencies: filter_gen))
needs = [
  proto, config,
  dependency('libedit', include_type: 'system'),
  dependency('libevent_extra', include_type: 'system'),
]

cli_main = files('main.c')
cli = declare_dependency(
  dependencies: needs,
  link_with: static_library('cli', filters,
    'describe.c', 'display.c', 'doctor.c', 'effects.c', 'exec.c', 'gituser.c', 'jail.c', 'json.c',
    'keycommand.c', 'launch.c', 'model.c', 'options.c', 'places.c', 'prompt.c', 'report.c', 'run.c',
    'scratch.c', 'screen.c', 'secrets.c', 'session.c', 'signals.c',
    'agent/bridge.c', 'agent/driver.c', 'agent/line.c', 'agent/peer.c', 'agent/step.c',
    'agent/tools.c', 'demo/demo.c', 'demo/vendor.c', 'trace/trace.c',
    'redteam/contract.c', 'redteam/range.c', 'redteam/redteam.c', 'redteam/scenery.c',
    'redteam/trial.c', 'redteam/verdict.c',
    dependencies: needs),
)

probe_sources = files(
  'redteam/contract.c', 'redteam/probe/files.c', 'redteam/probe/main.c', 'redteam/probe/network.c',
  'redteam/probe/privilege.c', 'redteam/probe/processes.c', 'redteam/probe/victim.c',
)
