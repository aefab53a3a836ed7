/*
 * A CI runner obeys commands that it finds in a job's output: GitHub's `::NAME::` at the start of a
 * line and `##[NAME]` anywhere, and GitLab's section markers. Escaping one byte makes each text.
 */
#pragma once

#include "common/buf.h"

/* What a runner has read so far. It starts as zeroes. */
struct ci_scan {
	enum {
		CI_LINE_BLANK,
		CI_LINE_COLON,
		CI_LINE_TEXT,
	} line;
	char tail[16]; /* a ring */
	size_t count;
};

/* Takes the next byte. True if it must be escaped, since it would begin a command. */
bool ci_scan_byte(struct ci_scan *scan, char c);

/* Appends a whole text with each such byte as \u00NN, which leaves JSON its value. */
void ci_escape(struct buf *out, const char *data, size_t len);

/* The name of a variable that shows this to be a CI job, or NULL. */
const char *ci_variable(void);

/*
 * For bytes that are otherwise passed on unchanged to stdout or stderr. In a CI job, unless `fd` is
 * a file, returns true and appends them escaped. The user is told of the first escape.
 */
bool ci_escape_output(int fd, const char *data, size_t len, struct buf *out);
