#include "cli/remote/acp.h"

#include <unistd.h>

#include "cli/base/signals.h"

/* An editor that has gone is noticed where it is read from. */
void acp_send(json_t *message)
{
	autobuf struct buf line = { 0 };

	jsonrpc_write(&line, message);
	write_out(STDOUT_FILENO, line.data, line.len);
}

void acp_answer(json_t *id, json_t *result)
{
	acp_send(jsonrpc_result(json_incref(id), result));
}

void acp_refuse(json_t *id, int code, const char *text)
{
	acp_send(jsonrpc_error(json_incref(id), code, text));
}

bool is_conversation(const struct ledger_view *recorded)
{
	return streq(recorded->header.mode, "agent") && !recorded->header.ancestors;
}
