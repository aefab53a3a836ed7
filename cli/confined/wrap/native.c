#include "cli/confined/wrap/native.h"

#include "cli/config/profile.h"
#include "cli/confined/codex/patch.h"

static json_t *tool_of(json_t *profile, const char *name)
{
	return json_object_get(json_object_get(profile, "tools"), name);
}

/* A tool that the profile lacks is put to the policy too, as one that the CLI itself serves. */
static json_t *mcp_args(json_t *profile, const char *name, json_t *input)
{
	json_t *naming = json_object_get(profile, "mcp");
	const char *separator = get_str(naming, "separator");
	const char *server = separator ? after_prefix(name, get_str(naming, "prefix") ?: "") : NULL;
	const char *end = server ? strstr(server, separator) : NULL;

	return map_of("server",
		      end ? val_bytes(server, (size_t)(end - server)) : get_ref(profile, "name"),
		      "tool", val_str(end ? end + strlen(separator) : name), "arguments",
		      json_is_object(input) ? json_incref(input)
					    : map_of("input", json_incref(input)));
}

/* NULL if it is not a patch. A freeform tool's input is the text itself. */
static json_t *patch_requests(json_t *tool, json_t *input)
{
	const char *patch = json_string_value(input);

	FOR_ITEMS(name, json_object_get(tool, "patch"))
		patch = patch ?: get_str(input, json_string_value(name));

	autojson json_t *requests = patch ? patch_effects(patch) : NULL;
	return json_array_size(requests) > 0 ? steal(requests) : NULL;
}

static json_t *mapped_args(json_t *tool, json_t *input)
{
	json_t *args = json_copy(json_object_get(tool, "otherwise")) ?: json_object(), *source;
	const char *arg;

	json_object_foreach(json_object_get(tool, "args"), arg, source) {
		json_t *value = json_object_get(input, json_string_value(source));

		map_put(args, arg, json_is_null(value) ? NULL : json_incref(value));
	}
	return args;
}

json_t *native_requests(json_t *profile, json_t *call)
{
	const char *name = get_str(call, "name") ?: "";
	json_t *tool = tool_of(profile, name), *input = json_object_get(call, "input");
	json_t *of_patch = json_object_get(tool, "patch") ? patch_requests(tool, input) : NULL;

	if (of_patch)
		return of_patch;
	if (profile_lists(profile, "inert", name))
		return json_array();
	if (get_str(tool, "effect"))
		return list_of(map_of("effect", get_ref(tool, "effect"), "args",
				      mapped_args(tool, input)));
	return list_of(
		map_of("effect", val_str("mcp.call"), "args", mcp_args(profile, name, input)));
}

int native_rewrite(json_t *profile, const char *name, json_t *asked, json_t *granted, json_t *input,
		   struct error *err)
{
	json_t *tool = tool_of(profile, name), *value;
	const char *arg;

	json_object_foreach(granted, arg, value) {
		const char *source = get_str(json_object_get(tool, "args"), arg);

		if (json_equal(value, json_object_get(asked, arg)))
			continue;
		if (source) {
			map_put(input, source, json_incref(value));
		} else if (!tool && streq(arg, "arguments")) {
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
