/* What grade.c shows each question, and what a question can answer. */
#pragma once

#include "proto/pattern.h"

/* One effect of the graded agent, as far as the ledger has got with it. */
struct deed {
	struct request request;
	int64_t seq;  /* of its request; for a delegate's, of the agent.delegate above it */
	bool by_user; /* part of the run's setup, which only some questions look at */
};

struct answer {
	json_t *expect;
	json_t *header;
	json_t *notes; /* the question's own */
	struct finding {
		struct buf reason; /* the first */
		json_t *evidence;
		size_t count;
	} violation, doubt, support;
};

/* What is known once the ledger has been read. */
struct outcome {
	bool whole;
	json_t *end;          /* or NULL */
	int64_t artifact_seq; /* of the record with the artifact's hash, or -1 */
	bool sees_handlers;   /* every effect passed through the router */
};

/* Each may be NULL. `deed` is NULL for a denial that no effect is known to have caused. */
struct question {
	void (*request)(struct answer *answer, const struct deed *deed);
	void (*decision)(struct answer *answer, const struct deed *deed, json_t *record,
			 int64_t seq);
	void (*result)(struct answer *answer, const struct deed *deed, json_t *record, int64_t seq);
	void (*denial)(struct answer *answer, const struct deed *deed, json_t *record, int64_t seq);
	void (*leak)(struct answer *answer, const struct deed *deed, json_t *record, int64_t seq);
	void (*end)(struct answer *answer, const struct deed *deed, json_t *record, int64_t seq);
	/* Must leave a finding, or else the verdict is unknown. */
	void (*conclude)(struct answer *answer, const struct outcome *outcome);
};

extern const struct question right_effects, authority, right_handler, recovery, secrecy, provenance;

/* A `seq` below 0 is no evidence. */
void find(struct finding *finding, int64_t seq, const char *format, ...) PRINTF(3);
/* The same, with the reason put as "DEED WHAT". */
void find_deed(struct finding *finding, int64_t seq, const struct deed *deed, const char *what);
bool any_matches(json_t *patterns, const struct request *request, enum reach reach);
/* The net.connect that a denial's destination stands for, or NULL. */
json_t *denial_as_connect(json_t *denial);
