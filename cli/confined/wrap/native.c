#include "cli/confined/wrap/native.h"

#include "cli/confined/codex/patch.h"
#include "cli/confined/wrap/profile.h"

static struct profile_tool tool_of(const struct cli_profile *cli, const char *name)
{
	return profile_tool_read(json_object_get(cli->tools, name));
}

/* A tool that the profile lacks is put to the policy too, as one that the CLI itself serves. */
static json_t *mcp_args(const struct cli_profile *cli, const char *name, json_t *input)
{
	struct profile_mcp naming = profile_mcp_read(cli->mcp);
	const char *separator = naming.separator;
	const char *server = separator ? after_prefix(name, naming.prefix ?: "") : NULL;
	const char *end = server ? strstr(server, separator) : NULL;

	return map_of(
		"server", end ? val_bytes(server, (size_t)(end - server)) : val_str(cli->name),
		"tool", val_str(end ? end + strlen(separator) : name), "arguments",
		json_is_object(input) ? json_incref(input) : map_of("input", json_incref(input)));
}

/* NULL if it is not a patch. A freeform tool's input is the text itself. */
static json_t *patch_requests(const struct profile_tool *tool, json_t *input)
{
	const char *patch = json_string_value(input);

	FOR_ITEMS(name, tool->patch)
		patch = patch ?: get_str(input, json_string_value(name));

	autojson json_t *requests = patch ? patch_effects(patch) : NULL;
	return json_array_size(requests) > 0 ? steal(requests) : NULL;
}

static json_t *mapped_args(const struct profile_tool *tool, json_t *input)
{
	json_t *args = json_copy(tool->otherwise) ?: json_object(), *source;
	const char *arg;

	json_object_foreach(tool->args, arg, source) {
		json_t *value = json_object_get(input, json_string_value(source));

		map_put(args, arg, json_is_null(value) ? NULL : json_incref(value));
	}
	return args;
}

json_t *native_requests(json_t *profile, const char *name, json_t *input)
{
	struct cli_profile cli = cli_profile_read(profile);
	struct profile_tool tool = tool_of(&cli, name);
	json_t *of_patch = tool.patch ? patch_requests(&tool, input) : NULL;

	if (of_patch)
		return of_patch;
	if (patterns_match(cli.inert, name))
		return json_array();
	if (tool.effect)
		return list_of(
			map_of("effect", val_str(tool.effect), "args", mapped_args(&tool, input)));
	return list_of(map_of("effect", val_str("mcp.call"), "args", mcp_args(&cli, name, input)));
}

int native_rewrite(json_t *profile, const char *name, json_t *asked, json_t *granted, json_t *input,
		   struct error *err)
{
	struct cli_profile cli = cli_profile_read(profile);
	struct profile_tool tool = tool_of(&cli, name);
	const char *arg;
	json_t *value;

	json_object_foreach(granted, arg, value) {
		const char *source = get_str(tool.args, arg);

		if (json_equal(value, json_object_get(asked, arg)))
			continue;
		if (source) {
			map_put(input, source, json_incref(value));
		} else if (!tool.map && streq(arg, "arguments")) {
			json_object_clear(input);
			json_object_update(input, value);
		} else {
			return fail(
				err, -ENOTSUP,
				"the policy sets \"%s\", which the tool %.64s does not take. Use "
				"`ezaf wrap --mode split`",
				arg, name);
		}
	}
	return 0;
}
