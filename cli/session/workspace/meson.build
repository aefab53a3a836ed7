sources += files('command.c', 'direct.c', 'staged.c', 'workspace.c')
