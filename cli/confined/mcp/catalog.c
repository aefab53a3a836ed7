/*
 * The tools that a client is offered: the agent's own, and those of the servers that are fronted.
 */
#include "cli/confined/mcp/server.h"
#include "proto/policy.h"

/* Clients give up on a listing after 30 s, and one slow server must not cost them every tool. */
#define LISTING_TIMEOUT_MS 20000

static json_t *policy_of(const struct mcp_client *client)
{
	return json_object_get(client->toolbox.settings, "policy");
}

static enum action action_for(const struct mcp_client *client, const char *server, json_t *tool)
{
	autojson json_t *args = map_of("server", val_str(server), "tool", get_ref(tool, "name"));
	const struct request request = { "mcp.call", args,
					 get_str(client->toolbox.settings, "workspace") ?: "/" };

	return policy_decide(policy_of(client), &request).action;
}

/* In the policy's order, whichever server answered first, so that a client's prompt stays put. */
static void finish(struct mcp_client *client)
{
	const char *server;
	json_t *tools;

	json_object_clear(client->toolbox.mcp);
	json_object_foreach(client->found, server, tools)
		FOR_ITEMS(tool, tools)
			if (action_for(client, server, tool) != ACTION_DENY)
				tools_add_mcp(&client->toolbox, server, tool);
	client->listed = true;
	mcp_listed(client);
}

static void on_result(void *context, json_t *result)
{
	struct listing *listing = context;
	struct mcp_client *client = listing->client;

	map_put(client->found, listing->server, get_ref(json_object_get(result, "value"), "tools"));
	/* Under `wrap`, stderr is the CLI's screen. The ledger has the reason too. */
	if (!streq(get_str(result, "status"), "ok") && !client->connection->transport)
		log_line("the tools of %s are left out: %s", listing->server,
			 get_str(result, "reason") ?: "it gave no reason");
	if (--client->unlisted == 0)
		finish(client);
}

void catalog_refresh(struct mcp_client *client)
{
	static const struct pending_effect_ops ops = { .result = on_result };
	json_t *servers = json_object_get(policy_of(client), "mcp"), *unused;
	const char *server;

	if (client->unlisted > 0)
		return;
	client->listings =
		client->listings ?: xcalloc(json_object_size(servers) + 1, sizeof(struct listing));
	json_object_foreach(servers, server, unused) {
		if (action_for(client, server, NULL) >= ACTION_ASK)
			continue;

		struct listing *listing = &client->listings[client->unlisted++];
		*listing = (struct listing){ client, server };
		map_put(client->found, server, json_array());
		pending_effect_start(client->connection->server, client->connection,
				     map_of("effect", val_str("mcp.call"), "args",
					    map_of("server", val_str(server), "timeout_ms",
						   val_int(LISTING_TIMEOUT_MS))),
				     &ops, listing);
	}
	if (client->unlisted == 0)
		finish(client);
}

json_t *catalog_list(const struct mcp_client *client)
{
	json_t *tools = tools_declare(&client->toolbox);

	FOR_ITEMS(tool, tools) {
		map_put(tool, "inputSchema", get_ref(tool, "input_schema"));
		json_object_del(tool, "input_schema");
		if (streq(get_str(tool, "name"), "read"))
			map_put(tool, "annotations", map_of("readOnlyHint", json_true()));
	}
	return map_of("tools", tools);
}
