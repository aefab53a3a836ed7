cli_sources += files('executor.c')
