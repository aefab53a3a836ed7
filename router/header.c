#include "router/header.h"

#include "router/ledger_writer.h"
#include "router/reopen.h"
#include "router/run.h"
#include "version.h"

int header_add_secrets(struct run *run, json_t *body, struct error *err)
{
	FOR_ITEMS(fingerprint, json_object_get(body, "secrets"))
		try(redactor_add(&run->redactor, fingerprint, err));
	return 0;
}

/* Hiding a file is no boundary, so a run does not start while the key lies within its reach. */
static int check_key_out_of_reach(struct run *run, struct error *err)
{
	__attribute__((cleanup(redactor_deinit))) struct redactor keys = { 0 };
	json_t *value;
	const char *name;

	FOR_ITEMS(fingerprint, json_object_get(run->facts, "secrets"))
		try(redactor_add(&keys, fingerprint, err));
	FOR_ITEMS(file, json_object_get(run->facts, "inspect"))
		if (redactor_find(&keys, json_object_get(file, "text")))
			return fail(
				err, -EPERM,
				"%s holds the vendor key, where generated code could come by it. "
				"Move the key to a file outside the workspace, such as "
				"~/.config/ezaf/key, and pass that with --key-file",
				get_str(file, "path") ?: "a file");
	if (redactor_find(&keys, json_object_get(run->asked, "ui")))
		return fail(
			err, -EPERM,
			"the UI jail's settings hold the vendor key, which never enters a jail");
	if (redactor_find(&keys, json_object_get(json_object_get(run->asked, "jail"), "mcp")))
		return fail(
			err, -EPERM,
			"an MCP server's settings hold the vendor key, which never enters the jail. Take it out of the policy");
	json_object_foreach(json_object_get(json_object_get(run->asked, "jail"), "env"), name,
			    value)
		if (redactor_find(&keys, value))
			return fail(
				err, -EPERM,
				"the variable %s holds the vendor key, which never enters the jail. "
				"Leave it out of --env",
				name);
	return 0;
}

/* A variable's value may be a credential that nobody declared, so only its name is kept. */
static json_t *describe_jail(json_t *asked)
{
	json_t *jail = json_copy(asked) ?: json_object(), *names = json_array(), *value;
	const char *name;

	json_object_foreach(json_object_get(asked, "env"), name, value)
		list_add(names, val_str(name));
	map_put(jail, "env", names);
	json_object_del(jail, "git_ignore");
	json_object_del(jail, "mcp");
	json_object_del(jail, "files");
	json_object_del(jail, "roots");
	return jail;
}

static void add_layers(json_t *header, json_t *layers)
{
	json_t *on = json_array(), *off = json_object(), *layer;
	const char *name;

	json_object_foreach(layers, name, layer) {
		if (get_bool(layer, "active"))
			list_add(on, val_str(name));
		else
			map_put(off, name, get_ref(layer, "reason"));
	}
	map_put(header, "layers", on);
	map_put(header, "layers_off", off);
}

/* No record may stand before the header, so a secret in it is removed without one. */
static void count_leak(void *run, const char *label, const char *encoding)
{
	((struct run *)run)->usage.totals.leaks++;
}

/* A delegate's ledger says all that held it: its ancestors' policies, nearest first. */
static json_t *ancestors_of(const struct run *run)
{
	json_t *ancestors = run->parent ? json_array() : NULL;

	while ((run = run->parent))
		list_add(ancestors,
			 map_of("run", val_str(run->id), "policy", json_incref(run->policy)));
	return ancestors;
}

int header_write(struct run *run, struct error *err)
{
	json_t *resume = json_object_get(run->asked, "resume");
	/* clang-format off */
	autojson json_t *header = map_of(
		"version", val_int(LEDGER_VERSION),
		"run", val_str(run->id),
		"parent", run->parent ? val_str(run->parent->id) : json_null(),
		"ancestors", ancestors_of(run),
		"ezaf", val_str(EZAF_VERSION),
		"mode", get_ref(run->asked, "mode"),
		"model", get_ref(run->asked, "model") ?: json_null(),
		"task", get_ref(run->asked, "task") ?: json_null(),
		"workspace", get_ref(run->asked, "workspace"),
		"git_commit", get_ref(run->facts, "git_commit") ?: json_null(),
		"policy", json_incref(run->policy),
		"policy_hash", hash_of(run->policy),
		"context_tokens", get_ref(run->asked, "context_tokens"),
		"service_policy", get_ref(run->client, "policy"),
		"user", run->router->service ? get_ref(run->client, "name") : NULL,
		"runner", run_handler_for(run, "shell.run") ? val_str(run_handler_for(run, "shell.run")->name) : NULL,
		"staged", get_ref(run->asked, "staged"),
		"secrets", json_incref(run->redactor.labels) ?: json_array(),
		"declared_secrets", val_int(json_array_size(json_object_get(run->asked, "secrets"))),
		"jail", describe_jail(json_object_get(run->asked, "jail")),
		"cli", get_ref(json_object_get(run->asked, "ui"), "cli"),
		"ui_jail", run->ui_id ? describe_jail(json_object_get(json_object_get(run->asked, "ui"), "jail")) : NULL,
		"limits", get_ref(run->facts, "limits"),
		"hidden", get_ref(run->facts, "hidden"));
	/* clang-format on */

	add_layers(header, json_object_get(run->facts, "layers"));
	try(check_key_out_of_reach(run, err));
	if (try(ledger_writer_open(run, err)) == REOPEN_UNDER_WAY)
		return REOPEN_UNDER_WAY;
	/* A `resume` record says the same of the part of the run that follows it. */
	map_put(header, "turn_follows", get_ref(resume, "turn_follows"));
	map_put(header, "adopted", get_ref(resume, "adopted"));
	ledger_write(run, resume ? "resume" : "header", NULL,
		     redactor_scrub_value(&run->redactor, header, count_leak, run));
	return 0;
}
