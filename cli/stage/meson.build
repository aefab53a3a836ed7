embedded = files('git.sh')
sources = files(
  'apply.c', 'base.c', 'bundle.c', 'changes.c', 'check.c', 'checkout_server.c', 'commits.c',
  'contents.c', 'copy.c', 'diff.c', 'freeze.c', 'gate.c', 'job.c', 'leaks.c', 'operands.c',
  'patch.c', 'release.c', 'remote_bundle.c', 'request.c', 'review.c', 'stage.c', 'store.c',
  'tree.c',
)
needs = [cli_ledger, cli_term]
cli_stage = declare_dependency(
  dependencies: needs,
  link_with: static_library('cli-stage', sources,
    custom_target(output: 'embedded.h', input: embedded, command: touch),
    c_args: embed_args, dependencies: needs),
)
in_ezaf_for_now += cli_stage
