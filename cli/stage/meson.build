cli_sources += files(
  'apply.c', 'base.c', 'bundle.c', 'changes.c', 'check.c', 'commits.c', 'contents.c', 'copier.c',
  'copy.c', 'diff.c', 'freeze.c', 'gate.c', 'job.c', 'leaks.c', 'operands.c', 'patch.c',
  'release.c', 'request.c', 'returned.c', 'review.c', 'stage.c', 'store.c', 'tree.c',
)
cli_embedded += files('git.sh')
