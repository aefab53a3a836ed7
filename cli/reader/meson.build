embedded = files(
  'report/web/changes.js', 'report/web/conversation.js', 'report/web/dom.js', 'report/web/entry.js',
  'report/web/main.js', 'report/web/page.css', 'report/web/page.html', 'report/web/run.js',
  'report/web/runs.js', 'report/web/story.js', 'report/web/timeline.js',
)
sources = files(
  'eval/authority.c', 'eval/command.c', 'eval/effects.c', 'eval/grade.c', 'eval/recovery.c',
  'export/asciicast.c', 'export/atif.c', 'export/export.c', 'export/new_messages.c', 'replay.c',
  'report/batch.c', 'report/html.c', 'report/report.c', 'report/story.c', 'runs.c', 'trace.c',
  'verify.c',
)
needs = [cli_ledger, cli_term]
cli_reader = declare_dependency(
  dependencies: needs,
  link_with: static_library('cli-reader', sources,
    custom_target(output: 'embedded.h', input: embedded, command: touch),
    c_args: embed_args, dependencies: needs),
)
in_ezaf_for_now += cli_reader
