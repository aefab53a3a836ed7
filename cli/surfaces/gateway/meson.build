cli_sources += files('gateway.c')
