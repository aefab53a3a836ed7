filters = custom_target(output: 'agent-filters.c', capture: true,
  command: executable('agent-filters', 'filter.c', dependencies: filter_gen))
sources = files(
  'agent/call.c', 'agent/compact.c', 'agent/driver.c', 'agent/prepare.c', 'agent/step.c',
  'agent/tools.c', 'codex/executor.c', 'codex/files.c', 'codex/patch.c', 'codex/processes.c',
  'codex/resolve.c', 'codex/walk.c', 'codex/wire.c', 'connection.c', 'effects/bridge.c',
  'effects/line.c', 'gateway/dialect.c', 'gateway/earlier.c', 'gateway/gateway.c', 'gateway/http.c',
  'mcp.c', 'peer.c', 'protocol_server.c', 'relay/head.c', 'relay/proxy.c', 'relay/publish.c',
  'relay/relay.c', 'wrap/hook.c', 'wrap/native.c', 'wrap/observe.c', 'wrap/serve.c', 'wrap/use.c',
)
needs = [cli_config, cli_term]
cli_confined = declare_dependency(
  dependencies: needs,
  link_with: static_library('cli-confined', sources,
    filters, dependencies: needs),
)
in_ezaf_for_now += cli_confined
