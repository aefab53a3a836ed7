sources += files('command.c', 'staged.c', 'workspace.c')
