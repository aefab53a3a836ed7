/* Which model a run uses, and how its key gets to the adapter without `ezaf` keeping it. */
#pragma once

#include "common/fail.h"
#include "common/value.h"
#include "proto/vendor.h"

struct model {
	char *name;           /* VENDOR/NAME */
	const char *base_url; /* or NULL for the vendor's own */
	int64_t context_tokens;
	int key;             /* open, and never read here; -1 if none is needed */
	json_t *flags, *env; /* for the adapter */
};

/* Appends the flag for the CA certificates that the user's option or variables name, if any. */
int model_add_authorities(json_t *options, json_t *flags, struct error *err);
/* Whether the choice of an endpoint depends on this variable. */
bool model_takes_variable(const char *name);
bool model_uses_key_command(json_t *options);
/* Puts the key in a pipe, and in `env` the variables by which model_choose() will find it. */
void model_pipe_key(json_t *options, char *env[static 2]);
/* Whether one of its variables has a key. */
bool model_key_is_set(const struct vendor *vendor);
/* Whether the model needs no key, or one has been named. Opens nothing. */
bool model_has_key(json_t *options);
/* -ENOKEY if all is well but that there is no key. */
int model_choose(struct model *model, json_t *options, struct error *err);
