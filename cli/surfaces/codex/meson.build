cli_sources += files('executor.c', 'files.c', 'processes.c', 'resolve.c', 'walk.c', 'wire.c')
