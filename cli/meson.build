# One library for each folder, lowest first. docs/internals/layout.md says who may include whom.

# For a library with EMBED(). It makes an embedded.h from those files, so that a change to one
# rebuilds it. Link-time optimisation would drop the assembler's search path.
touch = ['touch', '@OUTPUT@']
embed_args = ['-Wa,-I' + meson.project_source_root(), '-fno-lto']

libevent_extra = dependency('libevent_extra', include_type: 'system', static: link_in)


foreach folder : [
  'base', 'config', 'ledger', 'term', 'remote', 'session', 'surfaces', 'stage', 'reader',
  'confined', 'lab', 'supervisor', 'commands',
]
  subdir(folder)
endforeach

programs += {'ezaf': [files('main.c'), [cli_commands, base_quick]]}
