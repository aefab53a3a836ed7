/* A tools/call as an effect. Its answer is what EZAF's own agent would be told. */
#include "cli/confined/agent/call.h"
#include "cli/confined/mcp/server.h"
#include "common/text.h"

#define SILENCE_MS 10000
/* Of a piece of output, progress tells only the end. */
#define PROGRESS_TEXT_MAX (2 * KiB)

struct job {
	LIST_ENTRY(job) link;
	struct mcp_client *client;
	struct pending_effect *pending;
	struct call call;
	json_t *id, *token;
	int64_t progress, progress_ms;
};

static void job_free(struct job *job)
{
	LIST_REMOVE(job, link);
	call_deinit(&job->call);
	json_decref(job->id);
	json_decref(job->token);
	free(job);
}

static void send_progress(struct job *job, json_t *text)
{
	autojson json_t *params = map_of("progressToken", json_incref(job->token), "progress",
					 val_int(++job->progress), "message", text);

	job->progress_ms = monotonic_ms();
	if (job->token && !job->pending->cancelled)
		mcp_send(job->client,
			 jsonrpc_request(NULL, "notifications/progress", steal(params)));
}

static void on_output(void *context, const char *stream, const char *text, size_t len)
{
	struct job *job = context;
	size_t from = len > PROGRESS_TEXT_MAX ? utf8_whole(text, len - PROGRESS_TEXT_MAX) : 0;

	if (!streq(stream, "progress"))
		call_take_text(&job->call, stream, text, len);
	send_progress(job, val_bytes(text + from, len - from));
}

/* A fronted server's content goes on as it came, images and all. */
static void answer(struct job *job, json_t *value)
{
	struct mcp_value fronted = mcp_value_read(value);
	json_t *content = json_incref(fronted.content)
				  ?: list_of(map_of("type", val_str("text"), "text",
						    val_buf(&job->call.answer)));
	json_t *structured = json_incref(fronted.structured)
				     ?: job->client->needs_structure ? json_object()
								     : NULL;

	mcp_send(job->client,
		 jsonrpc_result(steal(job->id),
				map_of("content", content, "structuredContent", structured,
				       "isError",
				       json_boolean(job->call.failed || fronted.is_error))));
}

static void on_result(void *context, const struct result_message *result)
{
	struct job *job = context;
	bool fronted = streq(job->call.tool->effect, "mcp.call");

	call_take_result(&job->call, result->status, result->reason, result->value);
	if (!job->pending->cancelled)
		answer(job, fronted ? result->value : NULL);
	job_free(job);
}

void job_start(struct mcp_client *client, json_t *id, json_t *params)
{
	static const struct pending_effect_ops ops = { .output = on_output, .done = on_result };
	json_t *meta = json_object_get(params, "_meta"),
	       *arguments = json_object_get(params, "arguments"),
	       *token = json_object_get(meta, "progressToken");
	autojson json_t *input =
		arguments && !json_is_null(arguments) ? json_incref(arguments) : json_object();
	struct model_call asked = { .name = get_str(params, "name"), .input = field_MAP(input) };
	struct job *job = xcalloc(1, sizeof *job);

	*job = (struct job){ .client = client,
			     .id = json_incref(id),
			     .progress_ms = monotonic_ms() };
	job->token = json_is_string(token) || json_is_number(token) ? json_incref(token) : NULL;
	LIST_INSERT_HEAD(&client->jobs, job, link);
	call_init(&job->call, &asked, &client->toolbox);
	if (job->call.state == CALL_ANSWERED) {
		answer(job, NULL);
		job_free(job);
		return;
	}
	job->pending = pending_effect_start(client->connection->server, client->connection,
					    map_of("effect", val_str(job->call.tool->effect),
						   "args", json_incref(job->call.args), "call",
						   get_ref(meta, "claudecode/toolUseId")),
					    &ops, job);
}

void job_cancel(struct mcp_client *client, json_t *id)
{
	struct job *job;

	LIST_FOREACH(job, &client->jobs, link)
		if (json_equal(job->id, id))
			pending_effect_cancel(job->pending);
}

void jobs_keep_alive(struct mcp_client *client)
{
	struct job *job;

	LIST_FOREACH(job, &client->jobs, link)
		if (monotonic_ms() - job->progress_ms >= SILENCE_MS)
			send_progress(job, NULL);
}

void jobs_free(struct mcp_client *client)
{
	LIST_FOREACH_SAFE(job, &client->jobs, link)
		job_free(job);
}
