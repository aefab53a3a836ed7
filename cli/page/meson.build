cli_sources += files('batch.c', 'page.c', 'report.c', 'story.c')
cli_embedded += files(
  'web/changes.js', 'web/conversation.js', 'web/dom.js', 'web/entry.js', 'web/main.js',
  'web/page.css', 'web/page.html', 'web/run.js', 'web/runs.js', 'web/story.js', 'web/timeline.js',
)
