/* Custody of the vendor key: the one copy that lasts is in guarded, locked, read-only memory. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

struct key {
	char *text; /* NULL if the endpoint needs no key */
	size_t len;
};

/* Reads a key as editors save it. Errors never quote the contents. */
int key_read(struct key *key, int fd, struct error *err);
/* What the router needs to recognise the key, or NULL if it is too short to look for. */
json_t *key_fingerprint(const struct key *key);

/* Removes the key from text that arrives in parts. */
struct scrubber {
	size_t matched; /* how much of the key the text so far ends with */
	size_t shown;   /* how much of that has been passed on */
};

void key_scrub(const struct key *key, struct scrubber *scrubber, const char *data, size_t len,
	       struct buf *out);
/* Passes on what was held back in case it went on to be the key. */
void key_scrub_end(const struct key *key, struct scrubber *scrubber, struct buf *out);
/* A string_fn for a struct key. */
json_t *key_scrub_string(json_t *string, void *key);
/* For errors, in which vendors also quote parts of the key: removes any longer run of it. */
void key_scrub_parts(const struct key *key, const char *text, struct buf *out);
