/* Properties: a test runs once for each seed, or for those of EZAF_SEEDS=FIRST[-LAST]. */
#pragma once

#include "tests/unit/unit.h"

#define SEEDS 200

static struct {
	unsigned long seed;
	unsigned state;
	bool unfinished;
} seeded;

struct property {
	void (*holds)(void);
};

static inline size_t below(size_t bound)
{
	return (size_t)rand_r(&seeded.state) % bound;
}

/* From 1 to `left`, and often small. */
static inline size_t piece_of(size_t left)
{
	size_t most = (size_t)1 << below(18);

	return 1 + below(MIN(left, most));
}

static inline void add_random(struct buf *out, const char *alphabet, size_t len)
{
	buf_puts(out, "");
	while (len-- > 0)
		buf_add(out, alphabet + below(strlen(alphabet)), 1);
}

static inline void property_run(void **state)
{
	const char *given = getenv("EZAF_SEEDS");
	char *rest = NULL;
	unsigned long first = given ? strtoul(given, &rest, 10) : 1;
	unsigned long last = !given ? SEEDS : *rest ? strtoul(rest + 1, NULL, 10) : first;

	seeded.unfinished = true;
	for (seeded.seed = first; seeded.seed <= last; seeded.seed++) {
		seeded.state = (unsigned)seeded.seed * 2654435761u;
		((struct property *)*state)->holds();
	}
	seeded.unfinished = false;
}

static inline int property_end(void **state)
{
	if (seeded.unfinished)
		print_error("It failed with EZAF_SEEDS=%lu\n", seeded.seed);
	return 0;
}

#define PROPERTY(name) \
	((struct CMUnitTest){ #name, property_run, NULL, property_end, &(struct property){ name } })
