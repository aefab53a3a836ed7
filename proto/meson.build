proto = declare_dependency(
  dependencies: common,
  link_with: static_library('proto',
    'bodies.c', 'channel.c', 'conduit.c', 'duct.c', 'effect.c', 'fingerprint.c', 'flow.c', 'layer.c',
    'ledger.c', 'link.c', 'message.c', 'mux.c', 'noise.c', 'pack.c', 'parcel.c', 'pattern.c', 'policy.c',
    'schema.c', 'script.c', 'tally.c', 'uplink.c', 'url.c', 'vendor.c', 'watch.c',
    dependencies: common),
)
