/* Every flag of `ezaf`. */
#pragma once

#include "common/config.h"
#include "common/flags.h"

enum option_group {
	FOR_WORKSPACE = 1 << 0,
	FOR_JAIL = 1 << 1,
	FOR_LEDGER = 1 << 2,
	FOR_MODEL = 1 << 3,
	FOR_TASK = 1 << 4,
	FOR_JSON = 1 << 5,
	FOR_EXEC = 1 << 6,
	FOR_REDTEAM = 1 << 7,
	FOR_POLICY = 1 << 8,
	FOR_CONSENT = 1 << 9,
	FOR_STAGE = 1 << 10,
	FOR_NETWORK = 1 << 11,
	FOR_RESUME = 1 << 12,
	FOR_FORK = 1 << 13,
	FOR_APPROVE = 1 << 14,
	FOR_RUN_LIST = 1 << 15,
	FOR_PRUNE = 1 << 16,
	FOR_RELEASE = 1 << 17,
	FOR_WRAP = 1 << 18,
	FOR_DIAL = 1 << 19,
	FOR_EXPORT = 1 << 20,
	FOR_HOOK = 1 << 21,
	FOR_TRACE = 1 << 22,
	FOR_VERIFY = 1 << 23,
	FOR_EVAL = 1 << 24,
	FOR_REPORT = 1 << 25,
	FOR_BATCH = 1 << 26,
	FOR_CONNECT = 1 << 27,
	FOR_UP = 1 << 28,
	FOR_KEYGEN = 1 << 29,
	FOR_RESULT = 1 << 30,
	FOR_OPEN = 1u << 31,
};

extern const struct flag option_flags[];

/* The operand at `index`, or NULL. */
const char *options_operand(json_t *options, size_t index);
