cli_sources += files('catalog.c', 'job.c', 'mcp.c', 'server.c')
