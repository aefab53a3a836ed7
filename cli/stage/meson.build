cli_sources += files('stage.c')
