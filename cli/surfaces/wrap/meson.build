cli_sources += files('wrap.c', 'hook.c', 'observe.c')
