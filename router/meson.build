filters = custom_target(output: 'router-filters.c', capture: true,
  command: executable('router-filters', 'filter.c', dependencies: filter_gen))

router_main = files('main.c')
router = declare_dependency(
  dependencies: proto,
  link_with: static_library('router', filters,
    'capture.c', 'confine.c', 'header.c', 'journal.c', 'peer.c', 'policy.c', 'route.c', 'run.c',
    'watch.c',
    dependencies: proto),
)
