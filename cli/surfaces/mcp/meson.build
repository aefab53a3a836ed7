cli_sources += files('mcp.c')
