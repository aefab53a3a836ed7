#include "tool-runner/request.h"

#include <sys/sysinfo.h>

#include "proto/schema.h"

#define DEFAULT_PROCESSES 1024
#define DEFAULT_CPU_SECONDS 3600
#define PROCESSES_MIN 8
#define MEMORY_MIN (16 * MiB)

/* clang-format off */
static const struct field jail_fields[] = {
	{ "ro", FIELD_STRINGS },
	{ "rw", FIELD_STRINGS },
	{ "hide", FIELD_STRINGS },
	{ "roots", FIELD_STRINGS },
	{ "home", FIELD_STRING },
	{ "placed", FIELD_STRING_MAP },
	{ "mcp", FIELD_MAP },
	{ "rootfs", FIELD_STRING },
	{ "stage", FIELD_STRING },
	{ "copy_of", FIELD_STRING },
	{ "read_only", FIELD_BOOL },
	{ "env", FIELD_STRING_MAP },
	{ "git_user", FIELD_STRING_MAP },
	{ "git_ignore", FIELD_STRING },
	{ "files", FIELD_STRING_MAP },
	{ "require", FIELD_STRINGS },
	{ "memory", FIELD_COUNT },
	{ "processes", FIELD_COUNT },
	{ "cpu_seconds", FIELD_COUNT },
	{ "tmp", FIELD_COUNT },
	{ 0 },
};
/* clang-format on */

static const char *const path_fields[] = {
	[PATH_READ_ONLY] = "ro",
	[PATH_WRITABLE] = "rw",
	[PATH_HIDDEN] = "hide",
	[PATH_ROOT] = "roots",
};

static int copy_path(char *to, size_t size, const char *path, struct error *err)
{
	if (path[0] != '/' || strlen(path) >= size)
		return fail(err, -EINVAL, "\"%.200s\" must be an absolute path of under %zu bytes",
			    path, size);
	memcpy(to, path, strlen(path) + 1);
	return 0;
}

static int add_path(struct jail_request *request, uint32_t kind, json_t *path, const char *target,
		    struct error *err)
{
	if (request->count == JAIL_PATHS_MAX)
		return fail(err, -E2BIG, "a jail takes at most %d --ro, --rw and --hide paths",
			    JAIL_PATHS_MAX);

	struct jail_path *entry = &request->paths[request->count++];
	entry->kind = kind;
	try(copy_path(entry->path, sizeof entry->path, json_string_value(path), err));
	return target ? copy_path(entry->target, sizeof entry->target, target, err) : 0;
}

static int add_paths(struct jail_request *request, json_t *jail, struct error *err)
{
	const char *target;
	json_t *source;

	FOR_EACH(field, path_fields)
		FOR_ITEMS(path, *field ? json_object_get(jail, *field) : NULL)
			try(add_path(request, (uint32_t)(field - path_fields), path, NULL, err));
	if (get_str(jail, "home"))
		try(add_path(request, PATH_HOME, json_object_get(jail, "home"), NULL, err));
	json_object_foreach(json_object_get(jail, "placed"), target, source)
		try(add_path(request, PATH_PLACED, source, target, err));
	return 0;
}

static int set_limits(struct jail_limits *limits, json_t *jail, struct error *err)
{
	struct sysinfo host = { 0 };

	sysinfo(&host);
	limits->memory =
		(uint64_t)get_int(jail, "memory", (int64_t)(host.totalram * host.mem_unit / 2));
	limits->processes = (uint64_t)get_int(jail, "processes", DEFAULT_PROCESSES);
	limits->cpu_seconds = (uint64_t)get_int(jail, "cpu_seconds", DEFAULT_CPU_SECONDS);
	/* Temporary files are held in memory. */
	limits->tmp = (uint64_t)get_int(jail, "tmp", (int64_t)(limits->memory / 2));
	if (limits->memory < MEMORY_MIN || limits->processes < PROCESSES_MIN ||
	    limits->cpu_seconds == 0 || limits->tmp < MiB)
		return fail(
			err, -EINVAL,
			"a jail needs at least %zuM of memory, %d processes, a second of CPU time "
			"and 1M of temporary space",
			MEMORY_MIN / MiB, PROCESSES_MIN);
	return 0;
}

int request_from_open(struct jail_request *request, json_t *open, struct error *err)
{
	json_t *jail = json_object_get(open, "jail");

	memset(request, 0, sizeof *request);
	if (jail && schema_check(jail_fields, jail, true, err) < 0)
		return fail_while(err, -EINVAL, "bad jail settings");
	try(copy_path(request->workspace, PATH_MAX, get_str(open, "workspace"), err));
	if (get_str(jail, "rootfs"))
		try(copy_path(request->rootfs, PATH_MAX, get_str(jail, "rootfs"), err));
	if (get_str(jail, "stage"))
		try(copy_path(request->stage, PATH_MAX, get_str(jail, "stage"), err));
	request->read_only = get_bool(jail, "read_only");
	try(add_paths(request, jail, err));
	return set_limits(&request->limits, jail, err);
}

int check_required_layers(json_t *required, const struct jail_state *state, struct error *err)
{
	autojson json_t *layers = describe_layers(state);

	FOR_ITEMS(item, required) {
		const char *name = json_string_value(item);
		json_t *layer = json_object_get(layers, name);

		if (!layer)
			return fail(err, -EINVAL, "there is no layer \"%.64s\"", name);
		if (!get_bool(layer, "active"))
			return fail(err, -EPERM, "the %s layer is required, but %s. %s", name,
				    get_str(layer, "reason"), get_str(layer, "fix"));
	}
	return 0;
}

#define text_of(array) (*(array) ? val_bytes(array, strnlen(array, sizeof(array))) : NULL)

json_t *describe_layers(const struct jail_state *state)
{
	json_t *layers = json_object();

	for (enum layer i = 0; i < LAYER_COUNT; i++) {
		const struct layer_state *layer = &state->layers[i];

		map_put(layers, layer_names[i],
			map_of("active", json_boolean(layer->active), "reason",
			       text_of(layer->reason), "fix", text_of(layer->fix)));
	}
	return layers;
}

static json_t *limit_of(uint64_t value, const char *by)
{
	return map_of("limit", val_int(value), "by", val_str(by));
}

json_t *describe_limits(const struct jail_limits *limits, const struct jail_state *state)
{
	return map_of("memory",
		      limit_of(limits->memory, state->memory_by_cgroup ? "cgroup" : "watchdog"),
		      "processes",
		      limit_of(limits->processes, state->processes_by_cgroup ? "cgroup" : "rlimit"),
		      "cpu_seconds", limit_of(limits->cpu_seconds, "rlimit"), "tmp",
		      limit_of(limits->tmp, "tmpfs"));
}

json_t *describe_denial(const struct denial *denial)
{
	return map_of("layer", val_str(layer_names[denial->layer % LAYER_COUNT]), "syscall",
		      text_of(denial->syscall), "destination", text_of(denial->destination),
		      "request", denial->request >= 0 ? val_int(denial->request) : NULL, "dropped",
		      denial->dropped > 0 ? val_int(denial->dropped) : NULL);
}
