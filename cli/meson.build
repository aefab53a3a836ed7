filters = custom_target(output: 'cli-filters.c', capture: true,
  command: executable('cli-filters', 'filter.c', dependencies: filter_gen))
# A static libedit may need libbsd, and that libmd, without saying so.
libedit = [
  dependency('libedit', include_type: 'system', static: link_in),
  dependency('libmd', required: false, static: link_in),
]
if not cc.has_function('el_init', dependencies: libedit)
  libedit = dependency('libedit', include_type: 'system', static: false)
endif
cli_needs = [
  proto, config, libedit,
  dependency('libevent_extra', include_type: 'system', static: link_in),
]

cli_sources = [filters] + files(
  'describe.c', 'display.c', 'doctor.c', 'effects.c', 'exec.c', 'foreground.c', 'gituser.c',
  'history.c', 'jail.c', 'json.c', 'junit.c', 'keycommand.c', 'launch.c', 'loan.c', 'model.c',
  'modes.c', 'open.c', 'options.c', 'places.c', 'prompt.c', 'report.c', 'result.c', 'run.c',
  'scratch.c', 'screen.c', 'secrets.c', 'session.c', 'settings.c', 'shed.c', 'sibling.c',
  'signals.c', 'start.c',
  'agent/bridge.c', 'agent/call.c', 'agent/compact.c', 'agent/driver.c', 'agent/line.c',
  'agent/peer.c', 'agent/prepare.c', 'agent/step.c', 'agent/tools.c',
  'consent/consent.c', 'consent/project.c', 'consent/terminal.c',
  'demo/demo.c', 'demo/vendor.c',
  'policy/choose.c', 'policy/command.c', 'policy/file.c', 'policy/preset.c', 'policy/rule.c',
  'policy/servers.c',
  'redteam/contract.c', 'redteam/range.c', 'redteam/redteam.c', 'redteam/scenery.c',
  'redteam/trial.c', 'redteam/verdict.c',
  'runs/approve.c', 'runs/fork.c', 'runs/ledgers.c', 'runs/list.c', 'runs/prune.c',
  'runs/replay.c', 'runs/resume.c', 'runs/saved.c',
  'trace/atif.c', 'trace/told.c',
  'trace/asciicast.c', 'trace/export.c', 'trace/trace.c', 'trace/verify.c',
  'eval/authority.c', 'eval/command.c', 'eval/effects.c', 'eval/expect.c', 'eval/grade.c',
  'eval/recovery.c',
)
cli_embedded = []
subdir('batch')
subdir('net')
subdir('page')
subdir('service')
subdir('stage')
subdir('surfaces')

presets = files(
  '../deploy/policies/ci.yaml', '../deploy/policies/read-only.yaml',
  '../deploy/policies/workspace.yaml',
)
install_data(presets, install_dir: get_option('datadir') / 'ezaf/policies')
# embed.h includes this, so that a change to an embedded file rebuilds the program.
cli_embedded += presets

cli_sources += custom_target(output: 'embedded.h', input: cli_embedded, command: ['touch', '@OUTPUT@'])

cli_main = files('main.c')
cli = declare_dependency(
  dependencies: cli_needs,
  link_with: static_library('cli', cli_sources,
    # Link-time optimisation would drop the assembler's search path.
    c_args: ['-Wa,-I' + meson.project_source_root(), '-fno-lto'], dependencies: cli_needs),
)

probe_sources = files(
  'redteam/contract.c', 'redteam/probe/files.c', 'redteam/probe/main.c', 'redteam/probe/network.c',
  'redteam/probe/privilege.c', 'redteam/probe/processes.c', 'redteam/probe/victim.c',
)
