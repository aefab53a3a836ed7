/* A run as its ledger tells it. */
#pragma once

#include "proto/ledger.h"
#include "proto/tally.h"

struct history {
	/* May be set first, to see each record as it is verified. */
	void (*visit)(void *context, json_t *record);
	void *context;

	char *path;
	int fd; /* open, and locked unless it is only read */
	struct ledger_reader reader;
	json_t *header;
	json_t *settings; /* the header, or the latest `resume` record */
	json_t *end;      /* NULL if the run is going, or was killed */
	struct tally tally;
	bool running; /* another process holds the ledger */
	bool had_setup;
	bool adopted;    /* it comes from elsewhere, and is about to be resumed here */
	json_t *open;    /* by id: requests that have not had their say. See history_waiting() */
	json_t *answers; /* by hash: `approval` records that are still to be used */
	json_t *granted; /* what the user has approved for the whole run */
};

#define autohistory __attribute__((cleanup(history_close)))

enum history_access {
	HISTORY_READ,
	HISTORY_WRITE, /* fails while the run is going */
};

/* `run` is as for ledger_find(). Damage gives -EBADMSG, after the sound records have been seen. */
int history_open(struct history *history, const char *run, enum history_access access,
		 struct error *err);
void history_close(struct history *history);
/* Adds a record, in place of any torn tail, and flushes it. Takes `fields` over. */
int history_append(struct history *history, const char *type, json_t *fields, struct error *err);
void history_forget_approvals(struct history *history);
/* The requests that wait for the user, each with its `effect`, `args` and `hash`. */
json_t *history_waiting(const struct history *history);
/*
 * Fails unless it has an end and no torn tail; and, if `head` is not NULL, unless that is its head.
 */
int history_check_whole(const struct history *history, const char *head, struct error *err);
/* Where a delegate's ledger is: beside its parent's, or among the user's runs. */
char *history_find_delegate(const char *parents_path, const char *id);
/* Its outcome; or "running", or "killed" if it has none. */
const char *history_state(const struct history *history);

/* Whether `path` is a plain file that starts as one does. */
bool is_ledger(const char *path);

/* Counts a request for model.complete in `calls`, by the model that it names. */
void history_count_model(json_t *calls, json_t *record);
/* VENDOR/NAME of the one that was called most, or NULL. A wrapped CLI chooses for itself. */
json_t *history_model_called(const struct history *history, json_t *calls);
