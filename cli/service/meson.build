cli_sources += files(
  'address.c', 'folder.c', 'identity.c', 'keygen.c', 'mirror.c', 'parts.c', 'remote.c', 'status.c',
  'up.c',
)
