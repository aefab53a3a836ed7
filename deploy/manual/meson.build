# The man pages and the shells' completion, written from the tables that `ezaf` parses with.
manual_writer = files('bash.c', 'fish.c', 'main.c', 'man.c', 'shell.c', 'zsh.c') + sanitizer_options

share = get_option('datadir')
custom_target('manual',
  command: [
    executable('write-manual', manual_writer, dependencies: programs['ezaf'][1]),
    '@OUTDIR@',
  ],
  output: ['man1', 'ezaf', '_ezaf', 'ezaf.fish'],
  install: true,
  install_dir: [
    get_option('mandir'), share / 'bash-completion/completions', share / 'zsh/site-functions',
    share / 'fish/vendor_completions.d',
  ],
)
