/*
 * An identity's file: its secret key, and the router's public one. docs/reference/services.md has
 * the format.
 */
#pragma once

#include "cli/config/options.h"
#include "common/fail.h"
#include "common/value.h"
#include "proto/noise.h"

/* Refuses a file that others can read. */
int identity_load(const char *path, struct identity *identity, struct error *err);
/* The file must be new. */
int identity_store(const char *path, const char *name, const struct identity *identity,
		   struct error *err);
/*
 * The one that --identity names, or the user's of a --connect folder, or that in the user's config.
 */
char *identity_path(struct options *options);

json_t *key_to_hex(const uint8_t key[static NOISE_KEY]);
bool key_from_hex(const char *hex, uint8_t key[static NOISE_KEY]);
/*
 * Returns a child's end of a pipe, and sets `ours` to the other. It holds `identity`, unless NULL.
 */
int identity_pipe(const struct identity *identity, int *ours, struct error *err);
