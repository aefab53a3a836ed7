#include "common/ci_log.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/fail.h"

static bool has_read(const struct ci_scan *scan, const char *text)
{
	for (size_t left = strlen(text), at = scan->count; left > 0;)
		if (scan->tail[--at % sizeof scan->tail] != text[--left])
			return false;
	return true;
}

static bool begins_command(const struct ci_scan *scan, char c)
{
	if (c == ':')
		return scan->line == CI_LINE_COLON;
	/* The last two are those of Azure Pipelines and TeamCity. */
	if (c == '[')
		return has_read(scan, "##") || has_read(scan, "##vso") ||
		       has_read(scan, "##teamcity");
	return c >= '0' && c <= '9' && has_read(scan, ":") &&
	       (has_read(scan, "section_start:") || has_read(scan, "section_end:"));
}

bool ci_scan_byte(struct ci_scan *scan, char c)
{
	bool command = begins_command(scan, c);
	/* A runner trims any white space, which includes some beyond ASCII. */
	bool blank = (uint8_t)c <= ' ' || (uint8_t)c >= 0x80;

	/* Output that starts with a byte-order mark may be read as UTF-16. */
	if (c == '\0')
		return false;
	if (c == '\n' || c == '\r' || (blank && scan->line != CI_LINE_TEXT))
		scan->line = CI_LINE_BLANK;
	else
		scan->line = scan->line == CI_LINE_BLANK && c == ':' ? CI_LINE_COLON : CI_LINE_TEXT;
	scan->tail[scan->count++ % sizeof scan->tail] = c;
	return command;
}

/* A byte is escaped if any of the scans asks for it. Returns whether one was. */
static bool escape(struct ci_scan *const *scans, size_t count, const char *data, size_t len,
		   struct buf *out)
{
	size_t copied = 0;

	for (size_t at = 0; at < len; at++) {
		bool command = false;

		for (size_t i = 0; i < count; i++)
			command |= ci_scan_byte(scans[i], data[at]);
		if (!command)
			continue;
		buf_add(out, data + copied, at - copied);
		buf_printf(out, "\\u%04x", (unsigned)data[at]);
		copied = at + 1;
	}
	buf_add(out, data + copied, len - copied);
	return copied > 0;
}

void ci_escape(struct buf *out, const char *data, size_t len)
{
	static const char *const signs[] = { "::", "##", "section_" };
	bool suspect = memchr(data, '\0', len);

	/* Most texts have none, and these searches are much faster than a scan. */
	FOR_EACH(sign, signs)
		suspect |= memmem(data, len, *sign, strlen(*sign)) != NULL;
	if (suspect)
		escape((struct ci_scan *[]){ &(struct ci_scan){ 0 } }, 1, data, len, out);
	else
		buf_add(out, data, len);
}

const char *ci_variable(void)
{
	static const char *const names[] = { "GITHUB_ACTIONS", "GITLAB_CI" };

	FOR_EACH(name, names)
		if (*(getenv(*name) ?: ""))
			return *name;
	return NULL;
}

bool ci_escape_output(int fd, const char *data, size_t len, struct buf *out)
{
	/* The runner may read the two streams apart or as one. */
	static struct ci_scan apart[2], merged;
	static bool told;
	struct ci_scan *own = &apart[fd == STDERR_FILENO];
	struct stat info;

	if (!ci_variable() || (fstat(fd, &info) == 0 && S_ISREG(info.st_mode)))
		return false;
	/* A line of EZAF's own may have been printed since the last piece. */
	if (merged.line == CI_LINE_TEXT)
		merged.line = CI_LINE_BLANK;
	if (own->line == CI_LINE_TEXT)
		own->line = CI_LINE_BLANK;
	if (escape((struct ci_scan *[]){ own, &merged }, 2, data, len, out) &&
	    !steal_as(told, true))
		log_line("commands to the CI runner in this output are escaped as \\u00NN. For the "
			 "exact bytes, redirect it to a file, or unset %s",
			 ci_variable());
	return true;
}
