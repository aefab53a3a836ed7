/*
 * The commands of `ezaf`. Each takes its options as a map by flag name, and returns an exit code.
 */
#pragma once

#include "common/value.h"

enum {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_PARKED = 3,
	/* `exec` passes on its command's code, and keeps these for itself. */
	EXIT_TIMEOUT = 124,
	EXIT_OWN_FAILURE = 125,
	EXIT_DENIED = 126,
	EXIT_BY_SIGNAL = 128,
};

int command_run(json_t *options);
int command_demo(json_t *options);
int command_exec(json_t *options);
int command_effects(json_t *options);
int command_trace(json_t *options);
int command_verify(json_t *options);
int command_eval(json_t *options);
int command_batch(json_t *options);
int command_report(json_t *options);
int command_up(json_t *options);
int command_keygen(json_t *options);
int command_status(json_t *options);
int command_doctor(json_t *options);
int command_redteam(json_t *options);
int command_wrap(json_t *options);
int command_open(json_t *options);
int command_hook(json_t *options);
int command_mcp(json_t *options);
int command_acp(json_t *options);
int command_export(json_t *options);
int command_policy(json_t *options);
int command_runs(json_t *options);
int command_resume(json_t *options);
int command_approve(json_t *options);
int command_replay(json_t *options);
int command_fork(json_t *options);
int command_prune(json_t *options);
int command_diff(json_t *options);
int command_release(json_t *options);

/* The three kinds of run. Each goes on from `resumes`, unless that is NULL. */
struct ledger_view;
int conversation_run(json_t *options, struct ledger_view *resumes);
int effects_run(json_t *options, struct ledger_view *resumes);
int exec_run(json_t *options, struct ledger_view *resumes, json_t *args);
