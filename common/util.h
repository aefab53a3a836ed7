/* Ownership helpers and allocation. Running out of memory is fatal; peers are capped instead. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#define KiB ((size_t)1024)
#define MiB (1024 * KiB)
#define GiB (1024 * MiB)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define FOR_EACH(item, array) \
	for (__typeof__(&(array)[0]) item = (array); item < (array) + ARRAY_SIZE(array); item++)
#define LIST_FOREACH_SAFE(item, head, link) \
	for (__typeof__(LIST_FIRST(head)) item = LIST_FIRST(head), item##_next; \
	     item && (item##_next = LIST_NEXT(item, link), true); item = item##_next)

/* The item of a LIST or TAILQ whose string `field` is `wanted`, or NULL. */
#define FIND(KIND, head, field, wanted) \
	({ \
		__auto_type found_ = KIND##_FIRST(head); \
		while (found_ && !streq(found_->field, wanted)) \
			found_ = KIND##_NEXT(found_, link); \
		found_; \
	})

#define PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

#define autofree __attribute__((cleanup(freep)))
#define autoclose __attribute__((cleanup(closep)))
#define autofile __attribute__((cleanup(fclosep)))
#define autodir __attribute__((cleanup(closedirp)))

/* Hand a value over to a new owner, so that the variable's cleanup leaves it alone. */
#define steal(variable) steal_as(variable, NULL)
#define steal_fd(variable) steal_as(variable, -1)
#define steal_as(variable, empty) \
	({ \
		__typeof__(variable) stolen_ = (variable); \
		(variable) = (empty); \
		stolen_; \
	})

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

/* These keep errno, and closep() leaves -1 behind. */
void closep(int *fd);
void fclosep(FILE **file);
void closedirp(DIR **dir);

/* Two missing strings are not equal: nothing matches by being absent. */
static inline bool streq(const char *a, const char *b)
{
	return a && b && strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL. */
const char *after_prefix(const char *text, const char *prefix);
bool in_list(const char *word, const char *const *null_terminated);
/* A whole, non-negative decimal number. */
bool parse_uint(const char *text, uint64_t max, uint64_t *number);

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *old, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t len) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));
/* NULL if the path leads nowhere. */
char *xrealpath(const char *path);

/*
 * For a look-up whose failure is taken to mean that the thing is not there. If memory or
 * descriptors ran out, that would leave a guard out or a check undone, so it is fatal.
 */
#define unless_starved(call) \
	({ \
		errno = 0; \
		__typeof__(call) found_ = (call); \
		if (!found_) \
			die_if_starved(); \
		found_; \
	})
void die_if_starved(void);
/* Whether an errno says that memory or descriptors ran out. */
bool means_starved(int code);

int64_t monotonic_ms(void);
int64_t wall_clock_ms(void);
