cli_sources += files(
  'executor.c', 'files.c', 'patch.c', 'processes.c', 'resolve.c', 'walk.c', 'wire.c',
)
