cli_sources += files(
  'attempt.c', 'check.c', 'child.c', 'command.c', 'results.c', 'script.c', 'service.c', 'tasks.c',
)
