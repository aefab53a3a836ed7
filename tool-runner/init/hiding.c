#include "tool-runner/init/hiding.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/io.h"
#include "common/path.h"
#include "proto/memfd_value.h"
#include "tool-runner/secrets/notice.h"

/* Without the finder, nothing may run. The warden or the broker says that it died. */
static json_t *receive_findings(void)
{
	json_t *findings = NULL;
	struct error unused;
	char byte;
	int file;

	if (receive_with_fds(INIT_FD_FINDER, &byte, 1, &file, 1) < 0 ||
	    (file >= 0 && memfd_value_read(file, &findings, &unused) < 0))
		_exit(1);
	return findings;
}

static void send_notice(const struct notice *notice)
{
	if (send_with_fds(INIT_FD_FINDER, notice, sizeof *notice, NULL, 0) < 0)
		_exit(1);
}

/* It never speaks unasked, so anything to read is its end. */
static void on_finder_gone(evutil_socket_t fd, short what, void *unused)
{
	_exit(1);
}

json_t *hiding_open(struct init *init)
{
	json_t *findings = receive_findings() ?: json_object();

	event_base_once(init->base, INIT_FD_FINDER, EV_READ, on_finder_gone, NULL, NULL);
	init->writing = json_object();
	json_array_extend(init->config.covered, findings_read(findings).hidden);
	json_array_extend(map_member(findings, "hidden", json_array), init->config.hidden);
	return findings;
}

/* As home_write() does for those that were there at the start. */
static void make_git_ignore(const struct init *init, json_t *paths)
{
	autofree char *file = xasprintf("%s/.config/git/ignore", init->config.home);
	autofree char *folder = path_parent(file);
	autobuf struct buf lines = { 0 };

	FOR_ITEMS(item, paths) {
		const char *path = json_string_value(item);

		if (!path_within(path, init->config.workspace))
			continue;
		buf_puts(&lines, "\n");
		for (path += strlen(init->config.workspace); *path; path++)
			buf_printf(&lines, "%s%c", strchr("*?[\\ ", *path) ? "\\" : "",
				   *path == '\n' ? '?' : *path);
	}
	if (lines.len == 0 || make_dirs(folder, 0755) < 0)
		return;

	autoclose int fd = open(file, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0644);
	write_all(fd, lines.data, lines.len);
}

/* Leaves out the parts that only read, so that `cat .env` does not pass for having made it. */
static void add_writing_parts(struct buf *writes, const char *command)
{
	static const char *const readers[] = { "cat",   "head",  "tail", "less", "grep",   "rg",
					       "ls",    "stat",  "find", "wc",   "source", ".",
					       "test",  "[",     "[[",   "diff", "echo",   "if",
					       "while", "until", NULL };
	autofree char *copy = xstrdup(command);

	for (char *rest = copy, *part; (part = strsep(&rest, ";&|\n"));) {
		part += strspn(part, " \t({");

		autofree char *program = xstrndup(part, strcspn(part, " \t"));
		const char *written = in_list(program, readers) ? strchr(part, '>') : part;
		if (written)
			buf_printf(writes, "%s\n", written);
	}
}

static void describe_writes(struct buf *writes, const struct request_message *request)
{
	struct shell_args shell = shell_args_read(request->args);

	if (streq(request->effect, "fs.write") || streq(request->effect, "fs.edit"))
		buf_puts(writes, path_args_read(request->args).path ?: "");
	if (!streq(request->effect, "shell.run"))
		return;
	add_writing_parts(writes, shell.command ?: "");
	FOR_ITEMS(word, shell.argv)
		add_writing_parts(writes, json_string_value(word));
}

void hiding_begin(struct init *init, const char *id, const struct request_message *request)
{
	struct notice notice = { NOTICE_BEGIN };
	autobuf struct buf writes = { 0 };

	describe_writes(&writes, request);
	snprintf(notice.id, sizeof notice.id, "%s", id);
	snprintf(notice.writes, sizeof notice.writes, "%s", buf_str(&writes));
	send_notice(&notice);
	if (writes.len > 0)
		map_put(init->writing, id, json_true());

	autojson json_t *received = receive_findings();
	struct findings findings = findings_read(received);
	make_git_ignore(init, findings.hidden);
	if (received)
		init_send(init, MSG_OPENED, "", steal(received));
}

void hiding_end(struct init *init, const char *id)
{
	struct notice notice = { NOTICE_END };

	snprintf(notice.id, sizeof notice.id, "%s", id);
	if (json_object_del(init->writing, id) == 0)
		send_notice(&notice);
}
