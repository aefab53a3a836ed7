cli_sources += files('acp.c')
