/* `ezaf hook`, in the UI jail. It only carries bytes: the protocol server reads them, in ask.c. */
#include "proto/hook.h"

#include <unistd.h>

#include "cli/commands/command.h"
#include "cli/surfaces/dial.h"
#include "common/io.h"
#include "proto/bounds.h"
#include <sys/socket.h>

/* clang-format off */
#define HOOK_FLAGS(F) \
	F(TEXT, run, "run", "TOKEN", "run the command that the hook has routed")
/* clang-format on */
FLAGS(hook_flags, HOOK_FLAGS);

static int make_request(struct options *options, struct buf *request, struct error *err)
{
	const char *token = hook_flags_read(options->map).run;

	if (!(options->dial != NO_COUNT))
		return fail(err, -EINVAL, "the hook works only under `ezaf wrap --mode guard`");
	buf_printf(request, "%c%s", token ? HOOK_RUN : HOOK_ASK, token ?: "");

	if (!token && read_input(NULL, FILE_MAX, request, err) < 0)
		return fail_while(err, -EINVAL, "cannot read the tool call");
	if (strlen(request->data) != request->len)
		return fail(err, -EINVAL, "cannot read the tool call: it is not JSON");
	return 0;
}

/* Returns the exit code. */
static int relay(struct options *options, struct error *err)
{
	autobuf struct buf bytes = { 0 };
	struct hook_frame frame;

	try(make_request(options, &bytes, err));

	autoclose int fd = try(dial(count_or(options->dial, 0), err));
	if (write_all(fd, bytes.data, bytes.len + 1) < 0)
		return fail(err, -errno, "cannot reach EZAF's gateway: %m");
	while (recv(fd, &frame, sizeof frame, MSG_WAITALL) == sizeof frame &&
	       frame.len <= MESSAGE_MAX && frame.fd <= STDERR_FILENO) {
		if (frame.fd == HOOK_EXIT)
			return (int)frame.len;

		char *text = buf_reserve(&bytes, frame.len);
		if (recv(fd, text, frame.len, MSG_WAITALL) != frame.len ||
		    write_all((int)frame.fd, text, frame.len) < 0)
			break;
	}
	return fail(err, -EPIPE, "no answer came from EZAF's gateway");
}

static int hook_main(struct options *options)
{
	struct error err;
	int code = relay(options, &err);

	if (code >= 0)
		return code;
	log_line("denied: %s", err.text);
	return HOOK_DENIES;
}

const struct command hook_command = {
	.name = "hook",
	.operands = "",
	.group = GROUP_RUN,
	.summary = "Ask the policy about a wrapped CLI's tool call",
	.details = "`ezaf wrap --mode guard` sets this up. It denies on any failure of its own.\n",
	.examples = "ezaf hook --dial 61083 < tool-call.json\n",
	.flags = FLAG_SETS(FLAG_TABLE(HOOK_FLAGS), dial_flags),
	.run = hook_main,
};
