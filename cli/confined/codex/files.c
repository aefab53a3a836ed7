/* The methods that are one fs.* effect each. Codex applies a patch with these. */
#include "cli/base/json.h"
#include "cli/confined/codex/executor.h"
#include "cli/confined/codex/wire.h"

#define HANDLES_MAX 128
#define NOTES_MAX (4 * KiB)

static json_t *path_of(const struct query *query)
{
	return map_of("path", val_str(query->path));
}

static json_t *base64_of(const struct file_value *file)
{
	return json_base64(file->text.data, file->text.len);
}

static void on_done(struct query *query, const struct file_value *file)
{
	query_answer(query, json_object());
}

static void on_file(struct query *query, const struct file_value *file)
{
	query_answer(query, map_of("dataBase64", base64_of(file)));
}

void codex_read_file(struct query *query)
{
	query_request(query, "fs.read", path_of(query), on_file);
}

static void on_written(struct query *query, const struct file_value *file)
{
	if (file->hint && query->executor->notes.len < NOTES_MAX)
		buf_printf(&query->executor->notes, "[%s]\n", file->hint);
	on_done(query, file);
}

void codex_write_file(struct query *query)
{
	json_t *bytes = wire_bytes(query->params, "dataBase64");

	json_object_del(query->params, "dataBase64");
	if (bytes)
		query_request(query, "fs.write",
			      map_of("path", val_str(query->path), "text", bytes), on_written);
	else
		query_refuse(query, JSONRPC_BAD_PARAMS, "\"dataBase64\" must be base64");
}

void codex_make_directory(struct query *query)
{
	query_request(query, "fs.mkdir", path_of(query), on_done);
}

static void on_entries(struct query *query, const struct file_value *file)
{
	json_t *entries = json_array();

	FOR_ITEMS(item, file->entries) {
		struct file_entry entry = file_entry_read(item);

		list_add(entries, map_of("fileName", json_incref(entry.name.value), "isDirectory",
					 json_boolean(streq(entry.type, "dir")), "isFile",
					 json_boolean(streq(entry.type, "file"))));
	}
	query_answer(query, map_of("entries", entries));
}

void codex_read_directory(struct query *query)
{
	query_request(query, "fs.list", path_of(query), on_entries);
}

static void on_removed(void *context, const struct result_message *result)
{
	struct query *query = context;

	if (streq(result->status, "ok") ||
	    (streq(result->code, "ENOENT") && get_bool(query->params, "force")))
		on_done(query, NULL);
	else
		query_fail(query, result);
}

void codex_remove(struct query *query)
{
	static const struct pending_effect_ops ops = { .done = on_removed };

	query_attempt(query, "fs.remove",
		      map_of("path", val_str(query->path), "recursive",
			     json_boolean(get_bool(query->params, "recursive"))),
		      &ops);
}

static void on_opened(struct query *query, const struct file_value *file)
{
	struct executor *executor = query->executor;
	const char *handle = get_str(query->params, "handleId");

	executor->handles = executor->handles ?: json_object();
	if (json_object_size(executor->handles) >= HANDLES_MAX) {
		query_refuse(query, JSONRPC_FAILED, "%d files are open; close one first",
			     HANDLES_MAX);
		return;
	}
	map_put(executor->handles, handle, val_str(query->path));
	query_answer(query, map_of("handleId", val_str(handle)));
}

/* A handle is only a name for the path. Reading nothing shows that the file can be read. */
void codex_open(struct query *query)
{
	query_request(query, "fs.read", map_of("path", val_str(query->path), "length", val_int(0)),
		      on_opened);
}

static void on_block(struct query *query, const struct file_value *file)
{
	query_answer(query, map_of("chunk", base64_of(file), "eof", json_boolean(!file->more)));
}

void codex_read_block(struct query *query)
{
	json_t *path = get_ref(query->executor->handles, get_str(query->params, "handleId"));

	if (path)
		query_request(query, "fs.read",
			      map_of("path", path, "offset", get_ref(query->params, "offset"),
				     "length", get_ref(query->params, "len")),
			      on_block);
	else
		query_refuse(query, EXECUTOR_NOT_FOUND, "there is no such open file");
}

void codex_close(struct query *query)
{
	json_object_del(query->executor->handles, get_str(query->params, "handleId"));
	on_done(query, NULL);
}
