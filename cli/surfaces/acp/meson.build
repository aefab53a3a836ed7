cli_sources += files(
  'acp.c', 'key.c', 'list.c', 'message.c', 'permit.c', 'thread.c', 'update.c',
)
