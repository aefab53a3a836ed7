/* Which model a run uses, and how its key gets to the adapter without `ezaf` keeping it. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/*
 * If a vendor's key is in the environment or comes from a command, puts the one that `options` need
 * into a pipe and starts `ezaf` again with a clean environment. An environment cannot be wiped any
 * other way.
 */
void model_shed_keys(json_t *options, bool wants_model, char **argv);

struct model {
	char *name;          /* VENDOR/NAME */
	int key;             /* open, and never read here; -1 if none is needed */
	json_t *flags, *env; /* for the adapter */
};

/* -ENOKEY if all is well but that there is no key. */
int model_choose(struct model *model, json_t *options, struct error *err);
