cli_sources += custom_target(output: 'relay-filters.c', capture: true,
  command: executable('relay-filters', 'filter.c', dependencies: filter_gen))
cli_sources += files('head.c', 'hosts.c', 'net.c', 'proxy.c', 'publish.c', 'relay.c', 'setup.c')
