#include "common/fail.h"

#include <stdarg.h>
#include <unistd.h>

#include "common/ci_log.h"
#include "common/io.h"
#include "common/text.h"

void error_set(struct error *err, const char *format, ...)
{
	int saved = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof err->text, format, args);
	va_end(args);
	errno = saved;
}

void error_prefix(struct error *err, const char *format, ...)
{
	struct error cause = *err, purpose;
	va_list args;

	va_start(args, format);
	vsnprintf(purpose.text, sizeof purpose.text, format, args);
	va_end(args);
	error_set(err, "%s: %s", purpose.text, cause.text);
}

/* Allocates nothing, because it also reports that memory ran out. */
__attribute__((format(printf, 1, 0))) static void log_args(const char *format, va_list args)
{
	char text[2048], safe[ESCAPE_GROWTH * sizeof text], line[64 + sizeof safe];
	struct ci_scan scan = { CI_LINE_TEXT };

	vsnprintf(text, sizeof text, format, args);
	size_t len = (size_t)snprintf(line, 64, "%.40s: ", program_invocation_short_name);
	size_t safe_len = text_escape_into(safe, text, strlen(text));
	/* No byte is escaped twice, so the line has room. */
	for (const char *c = safe; c < safe + safe_len; c++)
		len += (size_t)snprintf(line + len, sizeof line - len,
					ci_scan_byte(&scan, *c) ? "\\x%02x" : "%c", *c);
	line[len++] = '\n';
	write_all(STDERR_FILENO, line, len);
}

void log_line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	log_args(format, args);
	va_end(args);
}

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	log_args(format, args);
	va_end(args);
	_exit(125);
}
