git_sources = files('config.c', 'files.c', 'head.c', 'index.c', 'locate.c', 'settings.c')
