proto = declare_dependency(
  dependencies: common,
  link_with: static_library('proto',
    'bodies.c', 'channel.c', 'socket_bridge.c', 'effect_stream.c', 'effect.c', 'fingerprint.c', 'flow.c', 'jail.c', 'record.c', 'layer.c',
    'ledger.c', 'link.c', 'message.c', 'mux.c', 'noise.c', 'pack.c', 'memfd_value.c', 'pattern.c', 'peer_kind.c', 'policy.c',
    'schema.c', 'script.c', 'usage.c', 'uplink.c', 'url.c', 'vendor.c', 'redactor.c',
    dependencies: common),
)

subdir('vendors')
