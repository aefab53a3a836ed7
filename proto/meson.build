proto = declare_dependency(
  dependencies: common,
  link_with: static_library('proto',
    'batch_results.c', 'bodies.c', 'channel.c', 'effect.c', 'effect_stream.c', 'fingerprint.c',
    'flow.c', 'jail.c', 'layer.c', 'ledger.c', 'link.c', 'memfd_value.c', 'message.c', 'mux.c',
    'noise.c', 'pack.c', 'pattern.c', 'pattern_tidy.c', 'peer_kind.c', 'policy.c', 'record.c',
    'redactor.c', 'schema.c', 'script.c', 'shadow.c', 'socket_bridge.c', 'uplink.c', 'url.c',
    'usage.c', 'vendor.c', 'verdicts.c',
    dependencies: common),
)

subdir('vendors')
