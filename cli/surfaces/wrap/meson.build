cli_sources += files(
  'ask.c', 'choose.c', 'covers.c', 'disarm.c', 'home.c', 'hook.c', 'install.c', 'native.c',
  'observe.c', 'profile.c', 'serve.c', 'use.c', 'wrap.c',
)
cli_embedded += files(
  'profiles/claude.yaml', 'profiles/codex.yaml', 'profiles/gemini.yaml', 'profiles/opencode.yaml',
  'profiles/other.yaml',
)
