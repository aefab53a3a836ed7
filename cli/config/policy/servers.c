#include "cli/config/policy/servers.h"

#include <ctype.h>

#include "common/config.h"
#include "proto/policy.h"

#define NAME_KEPT 24

static int read_entry(json_t *entry, json_t *server, struct error *err)
{
	static const struct field fields[] = { { "command", FIELD_STRING, REQUIRED },
					       { "args", FIELD_STRINGS },
					       { "env", FIELD_STRING_MAP },
					       { "cwd", FIELD_STRING },
					       { 0 } };
	const char *type = get_str(entry, "type") ?: get_str(entry, "command") ? "stdio" : NULL;

	if (type ? !streq(type, "stdio")
		 : get_str(entry, "url") || get_str(entry, "httpUrl") ||
			    get_str(entry, "serverUrl"))
		return fail(err, -ENOTSUP,
			    "it is remote, and EZAF runs only stdio servers, in the jail");
	for (const struct field *field = fields; field->name; field++)
		if (json_is_null(json_object_get(entry, field->name)))
			json_object_del(entry, field->name);
	if (!json_is_object(entry) || !*(get_str(entry, "command") ?: ""))
		return fail(err, -EINVAL, "it needs a \"command\"");
	try(schema_check(fields, entry, false, err));

	json_t *argv = get_str(entry, "cwd")
			       ? list_of(val_str("env"), val_str("-C"), get_ref(entry, "cwd"))
			       : json_array();
	list_add(argv, get_ref(entry, "command"));
	json_array_extend(argv, json_object_get(entry, "args"));
	map_put(server, "argv", argv);
	map_put(server, "env", get_ref(entry, "env"));
	return 0;
}

static int declare(struct options *options, const char *name, json_t *server, struct error *err)
{
	json_t *policy = options->chosen_policy,
	       *declared = json_object_get(policy_read(policy).mcp, name);
	autojson json_t *listing = map_of("server", val_str(name));

	/* The rules for that name were written with the other in mind. */
	if (declared)
		return json_equal(declared, server)
			       ? 0
			       : fail(err, -ENOTSUP, "there is already a server \"%s\"", name);
	if (!options->policy && !options->resumed)
		list_add(policy_read(policy).rules,
			 map_of("effect", list_of(val_str("mcp.call")), "server",
				list_of(val_str(name)), "action", val_str("allow")));
	if (policy_decide(policy, &(struct request){ "mcp.call", listing, "/" }).action ==
	    ACTION_DENY)
		return fail(err, -ENOTSUP,
			    "the policy allows none of its tools. Add a rule such as "
			    "{effect: mcp.call, server: %s, action: allow}",
			    name);
	map_put(map_member(policy, "mcp", json_object), name, json_incref(server));
	return 0;
}

int servers_add(struct options *options, const char *name, json_t *entry, struct error *err)
{
	autofree char *tidy = xstrndup(*name ? name : "_", NAME_KEPT);
	autojson json_t *server = json_object();
	int r = read_entry(entry, server, err);

	for (char *c = tidy; *c; c++)
		*c = isalnum((uint8_t)*c) || *c == '-' ? *c : '_';
	if (r == 0)
		r = declare(options, tidy, server, err);
	if (r < 0)
		error_prefix(err, "the MCP server \"%.64s\" %s", name,
			     r == -ENOTSUP ? "is left out" : "is malformed");
	return r;
}

static int read_config(struct options *options, const char *path, struct error *err)
{
	autoconfig struct config config = { 0 };
	const char *name;
	json_t *entry;

	try(config_load(&config, path, err));

	json_t *servers = json_object_get(config.root, "mcpServers")
				  ?: json_object_get(config.root, "servers");
	if (!json_is_object(servers))
		return fail(
			err, -EINVAL,
			"%s must have the form {\"mcpServers\": {\"NAME\": {\"command\": ...}}}",
			path);
	json_object_foreach(servers, name, entry) {
		int r = streq(get_str(entry, "disabled"), "true")
				? 0
				: servers_add(options, name, entry, err);

		if (r < 0)
			config_blame(&config, servers, name, err);
		if (r == -ENOTSUP)
			log_line("%s", err->text);
		else if (r < 0)
			return -EINVAL;
	}
	return 0;
}

int servers_configure(struct options *options, struct error *err)
{
	FOR_ITEMS(path, options->mcp_config)
		try(read_config(options, json_string_value(path), err));
	return 0;
}
