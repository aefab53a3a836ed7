filters = custom_target(output: 'stage-filters.c', capture: true,
  command: executable('stage-filters', 'filter.c', dependencies: filter_gen))
sources = files(
  'apply.c', 'base.c', 'bundle.c', 'changes.c', 'check.c', 'checkout_worker.c', 'commits.c',
  'confine.c', 'contents.c', 'copy.c', 'diff.c', 'find.c', 'freeze.c', 'gate.c', 'job.c', 'leaks.c',
  'lifecycle.c', 'parent.c', 'patch.c', 'release.c', 'remote_bundle.c', 'request.c', 'review.c',
  'run_paths.c', 'store.c', 'tree.c',
)
sources += files('branch.c', 'merge.c', 'recent.c', 'replace.c')
sources += files('detect.c', 'stat.c')
sources += files(
  'checkpoint/checkpoint.c', 'checkpoint/direct.c', 'checkpoint/history.c', 'checkpoint/plan.c',
  'checkpoint/restore.c', 'checkpoint/snapshot.c', 'checkpoint/steps.c', 'checkpoint/tidy.c',
  'checkpoint/undo.c',
)
needs = [cli_ledger, cli_term]
cli_stage = declare_dependency(
  dependencies: needs,
  link_with: static_library('cli-stage', sources, filters, dependencies: needs),
)
programs += {'ezaf-stage': [files('main.c'), [cli_stage, base_quick]]}
