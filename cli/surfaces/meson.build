cli_sources += files('caller.c', 'desk.c', 'dial.c')
foreach part : ['acp', 'codex', 'gateway', 'mcp', 'wrap']
  subdir(part)
endforeach
