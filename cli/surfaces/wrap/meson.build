cli_sources += files(
  '../../foreground.c', '../../loan.c', '../../modes.c', '../../trace/export.c',
  'choose.c', 'home.c', 'hook.c', 'install.c', 'observe.c', 'profile.c', 'serve.c', 'wrap.c',
  'ask.c', 'native.c', 'use.c', '../../trace/asciicast.c',
)
cli_embedded += files(
  'profiles/claude.yaml', 'profiles/codex.yaml', 'profiles/gemini.yaml', 'profiles/opencode.yaml',
  'profiles/other.yaml',
)
