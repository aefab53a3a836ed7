/* The values in the files that a finder has read, on their way to the router as fingerprints. */
#pragma once

#include "common/value.h"

struct values {
	json_t *waiting[2]; /* by value: its label. Those of private keys, being many, go last */
	json_t *settled;    /* by value: it was sent, or a file that the jail can read has it */
	size_t sent;
};

void values_init(struct values *values);
void values_add_hidden(struct values *values, const char *path, const char *text);
/* What a template or a fixture shows is no secret, though a hidden file has it too. */
void values_add_readable(struct values *values, const char *text);
/* Adds the fingerprints of those that wait to `findings`. */
void values_report(struct values *values, json_t *findings);
