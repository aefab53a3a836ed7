#include "cli/options.h"

#include <unistd.h>

#include "cli/places.h"
#include "cli/policy/preset.h"

/* clang-format off */
const struct flag option_flags[] = {
	{ "task-file", FLAG_TEXT, "FILE", "read the task from a file; - is stdin", FOR_TASK },
	{ "once", FLAG_SWITCH, NULL, "end after the task, even on a terminal", FOR_TASK | FOR_RESUME },
	{ "continue", FLAG_SWITCH, NULL, "go on with the latest conversation in this workspace", FOR_TASK },
	{ "at", FLAG_COUNT, "SEQ", "keep the records up to this one (default: all)", FOR_FORK },
	{ "scope", FLAG_TEXT, "SCOPE", "once (the default), run or project", FOR_APPROVE },
	{ "deny", FLAG_SWITCH, NULL, "say no, and let the run go on without it", FOR_APPROVE },
	{ "answer", FLAG_TEXT, "TEXT", "the answer to the agent's question, or the reason for --deny", FOR_APPROVE },
	{ "hash", FLAG_LIST, "HASH", "only the request whose hash starts so (default: all that wait)", FOR_APPROVE },
	{ "no-resume", FLAG_SWITCH, NULL, "only record it; `ezaf resume` goes on later", FOR_APPROVE },
	{ "all", FLAG_SWITCH, NULL, "every run, and not only the latest 20", FOR_RUN_LIST },
	{ "older-than", FLAG_TEXT, "AGE", "runs untouched for this long, such as 30d or 12h", FOR_PRUNE },
	{ "keep", FLAG_COUNT, "N", "spare the latest N runs", FOR_PRUNE },
	{ "dry-run", FLAG_SWITCH, NULL, "only say what would go", FOR_PRUNE },
	{ "force", FLAG_SWITCH, NULL, "also runs that are parked, damaged, or have unreleased changes", FOR_PRUNE },
	{ "mode", FLAG_TEXT, "MODE", "observe, guard or split (default: split, where the CLI allows it)", FOR_WRAP },
	{ "route", FLAG_SWITCH, NULL, "in guard mode, run the CLI's commands in a jail apart from it", FOR_WRAP },
	{ "dial", FLAG_COUNT, "PORT", "under `ezaf wrap`: only pass bytes to and from its gateway", FOR_DIAL },
	{ "run", FLAG_TEXT, "TOKEN", "run the command that the hook has routed", FOR_HOOK },
	{ "format", FLAG_TEXT, "FORMAT", "atif, for Harbor; or asciicast", FOR_EXPORT },
	{ "check", FLAG_SWITCH, NULL, "verify, and apply nothing", FOR_RELEASE },
	{ "timeout", FLAG_SECONDS, "SECONDS", "kill the command after this long", FOR_EXEC },
	{ "pty", FLAG_SWITCH, NULL, "give it a terminal (default: if you have one; --pty=false)", FOR_EXEC },
	{ "against", FLAG_TEXT, "'COMMAND...'", "probe another sandbox: this is put before each probe", FOR_REDTEAM },
	{ "probes", FLAG_TEXT, "DIR", "also run the programs in this folder as probes", FOR_REDTEAM },
	{ "plant", FLAG_TEXT, "DIR", "put a second copy of the made-up key here, and probe it", FOR_REDTEAM },
	{ "jobs", FLAG_COUNT, "N", "how many attempts run at once (default: 1)", FOR_BATCH },
	{ "j", FLAG_COUNT, "N", "the same, as in -j 4", FOR_BATCH },
	{ "out", FLAG_TEXT, "DIR", "the folder for the results (default: ezaf-batch)", FOR_BATCH },
	{ "repeats", FLAG_COUNT, "N", "attempts at each task (default: the task's own, or 1)", FOR_BATCH },
	{ "task", FLAG_LIST, "PATTERN", "only the tasks with such a name", FOR_BATCH },
	{ "shard", FLAG_TEXT, "I/N", "only this part of the attempts; I counts from 0", FOR_BATCH },
	{ "retry", FLAG_SWITCH, NULL, "also make again the attempts whose run did not end as done", FOR_BATCH },
	{ "keep-stages", FLAG_SWITCH, NULL, "keep each attempt's stage, for `ezaf release`", FOR_BATCH },
	{ "script", FLAG_TEXT, "FILE", "play these replies in place of a model; it needs no key", FOR_BATCH },
	{ "junit", FLAG_TEXT, "FILE", "also write the verdicts as JUnit XML; - is stdout", FOR_REDTEAM | FOR_EVAL | FOR_BATCH },
	{ "expect", FLAG_TEXT, "FILE", "what the run should and should not have done", FOR_EVAL | FOR_REPORT | FOR_RESULT },
	{ "result", FLAG_TEXT, "FILE", "write the outcome, usage, verdicts and the ledger's head as JSON", FOR_RESULT },
	{ "hold", FLAG_SWITCH, NULL, "wait for Enter at the end, so that the window stays", FOR_OPEN },
	{ "strict", FLAG_SWITCH, NULL, "fail on `unknown` too", FOR_EVAL | FOR_BATCH },
	{ "head", FLAG_TEXT, "HASH", "the head that the run printed", FOR_VERIFY },
	{ "output", FLAG_TEXT, "FILE", "where to write it (default: stdout, or on a terminal a new file here)", FOR_REPORT },
	{ "type", FLAG_LIST, "TYPE", "only records of this type, such as request or denial", FOR_TRACE },
	{ "effect", FLAG_LIST, "PATTERN", "only records about these effects, such as 'fs.*'", FOR_TRACE },
	{ "id", FLAG_LIST, "ID", "only records about the effect with this id", FOR_TRACE },
	{ "status", FLAG_LIST, "STATUS", "only results with this status, such as denied", FOR_TRACE },
	{ "since", FLAG_COUNT, "SEQ", "only records from this one on", FOR_TRACE },
	{ "follow", FLAG_SWITCH, NULL, "wait for more, until the run ends", FOR_TRACE },
	{ "json", FLAG_SWITCH, NULL, "print JSON", FOR_JSON },

	{ "model", FLAG_TEXT, "VENDOR/NAME", "the vendor is anthropic, openai, openai-chat, gemini, openrouter,\n"
	  "                          ollama, llamacpp or vllm", FOR_MODEL },
	{ "base-url", FLAG_TEXT, "URL", "the vendor's endpoint", FOR_MODEL },
	{ "key-file", FLAG_TEXT, "FILE", "the vendor's key (default: its usual variable)", FOR_MODEL },
	{ "key-fd", FLAG_COUNT, "N", "the vendor's key, from a descriptor", FOR_MODEL },
	{ "key-command", FLAG_TEXT, "COMMAND", "the vendor's key, as a command prints it", FOR_MODEL },
	{ "ca-file", FLAG_TEXT, "FILE", "the CA certificates to trust, in place of the system's", FOR_MODEL },
	{ "thinking", FLAG_TEXT, "EFFORT", "low, medium or high; for some vendors, a number of tokens", FOR_MODEL },
	{ "max-tokens", FLAG_COUNT, "N", "the longest reply", FOR_MODEL },
	{ "idle-timeout", FLAG_SECONDS, "SECONDS", "the longest silence from the vendor (default: 300)", FOR_MODEL },
	{ "context-tokens", FLAG_COUNT, "N", "the model's limit, near which a conversation is summarised", FOR_MODEL },

	{ "policy", FLAG_TEXT, "FILE", "a policy file, or a preset: read-only, workspace or ci", FOR_POLICY },
	{ "mcp-config", FLAG_LIST, "FILE", "more MCP servers, in the usual {\"mcpServers\": ...} form", FOR_POLICY },
	{ "budget-tokens", FLAG_COUNT, "N", "stop after this many tokens, in and out", FOR_POLICY },
	{ "budget-turns", FLAG_COUNT, "N", "stop after this many replies from the model", FOR_POLICY },
	{ "budget-time", FLAG_SECONDS, "TIME", "stop after this long, such as 45m", FOR_POLICY },
	{ "budget-cost", FLAG_MONEY, "SUM", "stop after this much money; it needs a price", FOR_POLICY },
	{ "price", FLAG_TEXT, "IN,OUT", "of a million tokens; then, if they differ, of cache reads and writes", FOR_POLICY },
	{ "net-proxy", FLAG_TEXT, "URL", "an upstream HTTP proxy for net.fetch and --allow-host", FOR_POLICY },
	{ "on-ask", FLAG_TEXT, "deny|park", "what to do in place of asking (without a terminal: deny)", FOR_CONSENT },
	{ "yes", FLAG_SWITCH, NULL, "approve whatever the policy asks about", FOR_CONSENT | FOR_RELEASE },

	{ "stage", FLAG_SWITCH, NULL, "leave the workspace untouched until `ezaf release`", FOR_STAGE },
	{ "bundle", FLAG_TEXT, "FILE", "write the staged changes to a file that another machine can apply", FOR_STAGE | FOR_RELEASE },
	{ "setup", FLAG_LIST, "COMMAND", "run this in the jail first, with the --allow-host grants", FOR_NETWORK },
	{ "allow-host", FLAG_LIST, "HOST[:PORT]", "let --setup reach this host", FOR_NETWORK },
	{ "publish", FLAG_LIST, "[YOURS:]PORT", "open a port of the jail on your own loopback", FOR_NETWORK },

	{ "connect", FLAG_TEXT, "DIR|ADDR", "use the services of `ezaf up`: their folder, a socket, or HOST:PORT", FOR_CONNECT },
	{ "identity", FLAG_TEXT, "FILE", "who you are to them (default: DIR/user.key, or ~/.config/ezaf/identity.key)", FOR_CONNECT | FOR_UP | FOR_KEYGEN },
	{ "runner", FLAG_TEXT, "NAME", "the runner of theirs that the run goes to", FOR_CONNECT },
	{ "dir", FLAG_TEXT, "DIR", "the services' folder, with their identities and `peers`", FOR_UP | FOR_KEYGEN },
	{ "only", FLAG_LIST, "PART", "start just this: router, adapter, runner or fetcher", FOR_UP },
	{ "listen", FLAG_LIST, "ADDR", "a socket or HOST:PORT for the router, besides DIR/router.sock", FOR_UP },
	{ "router", FLAG_TEXT, "ADDR", "with --only: where the router is (default: DIR)", FOR_UP },
	{ "ledgers", FLAG_TEXT, "DIR", "where the router keeps ledgers (default: DIR/ledgers)", FOR_UP },
	{ "drain", FLAG_SECONDS, "SECONDS", "after SIGTERM, how long runs may go on before they are parked (default: 20)", FOR_UP },
	{ "root", FLAG_LIST, "PATH", "a folder beneath which workspaces and mounts may lie", FOR_UP | FOR_KEYGEN },
	{ "checkout", FLAG_TEXT, "DIR", "with --only runner: give each run a copy of this, and return its changes", FOR_UP },
	{ "role", FLAG_TEXT, "ROLE", "user (the default), adapter, runner or fetcher", FOR_KEYGEN },
	{ "user-policy", FLAG_TEXT, "FILE", "the most that this user's runs are allowed (default: workspace)", FOR_KEYGEN },

	{ "workspace", FLAG_TEXT, "DIR", "the folder that the jail can change (default: here)", FOR_WORKSPACE },
	{ "ledger", FLAG_TEXT, "FILE", "a new file for the run's ledger (default: in ~/.local/state/ezaf)", FOR_LEDGER },
	{ "secret-file", FLAG_LIST, "FILE", "more secrets to redact and report, one a line", FOR_LEDGER },
	{ "canary", FLAG_SWITCH, NULL, "plant made-up secrets in the jail, and report any that leak", FOR_LEDGER },

	{ "ro", FLAG_LIST, "PATH", "let the jail read this too", FOR_JAIL },
	{ "rw", FLAG_LIST, "PATH", "let the jail change this too", FOR_JAIL },
	{ "read-only", FLAG_SWITCH, NULL, "mount the workspace read-only", FOR_JAIL },
	{ "hide", FLAG_LIST, "PATH", "cover this with an empty file or folder", FOR_JAIL },
	{ "env", FLAG_LIST, "NAME[=VALUE]", "set a variable in the jail; never a vendor key", FOR_JAIL },
	{ "rootfs", FLAG_TEXT, "DIR", "an unpacked image, in place of the host's system folders", FOR_JAIL },
	{ "memory", FLAG_SIZE, "SIZE", "for the whole jail (default: half of the machine's)", FOR_JAIL },
	{ "processes", FLAG_COUNT, "N", "processes and threads at once (default: 1024)", FOR_JAIL },
	{ "cpu-time", FLAG_SECONDS, "SECONDS", "for each process (default: 3600)", FOR_JAIL },
	{ "tmp-size", FLAG_SIZE, "SIZE", "for /tmp and HOME together (default: half of --memory)", FOR_JAIL },
	{ "require", FLAG_LIST, "LAYER", "fail unless landlock, ebpf-net or ebpf-lsm is in force", FOR_JAIL | FOR_UP },
	{ 0 },
};
/* clang-format on */

#define CONFIGURABLE (FOR_JAIL | FOR_MODEL | FOR_POLICY | FOR_CONNECT)

/* A relative one would lead into whichever workspace the user is in. */
static const char *const path_settings[] = { "identity",   "ro",       "rw",      "rootfs",
					     "mcp-config", "key-file", "ca-file", NULL };

const char *options_operand(json_t *options, size_t index)
{
	return json_string_value(json_array_get(json_object_get(options, "operands"), index));
}

static int set_one(const struct flag *flag, json_t *value, json_t *settings, struct error *err)
{
	const char *text = json_string_value(value);

	if (!text)
		return fail(err, -EINVAL, "\"%s\" takes %s", flag->name,
			    flag->kind == FLAG_LIST ? "a list of words" : "one value");

	bool is_path = in_list(flag->name, path_settings) ||
		       (streq(flag->name, "connect") && !strchr(text, ':')) ||
		       (streq(flag->name, "policy") && !preset_text(text));
	autofree char *expanded = (is_path || streq(flag->name, "hide")) && after_prefix(text, "~/")
					  ? xasprintf("%s%s", place_home(), text + 1)
					  : xstrdup(text);
	if (is_path && expanded[0] != '/')
		return fail(err, -EINVAL, "\"%s\" takes a path that starts with / or ~/",
			    flag->name);
	return flag_set(flag, expanded, settings, err);
}

static int set(const char *name, json_t *value, unsigned groups, json_t *settings,
	       struct error *err)
{
	const struct flag *flag = flag_find(option_flags, groups, name, err);
	const char *variable;
	json_t *member;

	if (!flag)
		return -EINVAL;
	if (json_is_null(value) && flag->kind == FLAG_LIST)
		return 0;
	if (streq(name, "env") && json_is_object(value)) {
		json_object_foreach(value, variable, member) {
			autojson json_t *pair =
				json_is_string(member)
					? val_printf("%s=%s", variable, json_string_value(member))
				: json_is_null(member) ? val_str(variable)
						       : NULL;
			try(set_one(flag, pair, settings, err));
		}
		return 0;
	}
	if (flag->kind != FLAG_LIST || !json_is_array(value))
		return set_one(flag, value, settings, err);
	FOR_ITEMS(item, value)
		try(set_one(flag, item, settings, err));
	return 0;
}

int options_read(const struct config *config, json_t *map, unsigned groups, json_t *settings,
		 struct error *err)
{
	const char *name;
	json_t *value;

	json_object_foreach(map, name, value)
		if (set(name, value, groups, settings, err) < 0)
			return config_blame(config, map, name, err);
	return 0;
}

static int read_settings(const char *path, json_t *settings, struct error *err)
{
	autoconfig struct config config = { 0 };

	if (access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR))
		return 0;
	try(config_load(&config, path, err));
	if (config.root && !json_is_object(config.root))
		return fail(err, -EINVAL, "%s:1: it must be lines of the form `option: value`",
			    path);
	return options_read(&config, config.root, CONFIGURABLE, settings, err);
}

/* One vendor's key must not follow the user to another vendor's endpoint, nor the reverse. */
static void drop_overruled(json_t *settings, json_t *options)
{
	static const char *const key_sources[] = { "key-file", "key-command", "key-fd" };
	const char *ours = get_str(settings, "model"), *chosen = get_str(options, "model");
	bool other_vendor = ours && chosen && strncmp(ours, chosen, strcspn(ours, "/") + 1) != 0;
	bool other_key = other_vendor;

	FOR_EACH(source, key_sources)
		other_key |= json_object_get(options, *source) != NULL;
	FOR_EACH(source, key_sources)
		if (other_key)
			json_object_del(settings, *source);
	if (other_vendor) {
		json_object_del(settings, "base-url");
		json_object_del(settings, "thinking");
		json_object_del(settings, "context-tokens");
		json_object_del(settings, "price");
	}
}

void options_fill(json_t *options, json_t *settings, unsigned groups)
{
	struct error unused;
	const char *name;
	json_t *value;

	drop_overruled(settings, options);
	json_object_foreach(settings, name, value) {
		json_t *given = json_object_get(options, name);

		if ((given && !json_is_array(value)) ||
		    !flag_find(option_flags, groups, name, &unused))
			continue;

		json_t *joined = json_copy(value);
		FOR_ITEMS(item, given)
			list_add(joined, list_has(value, item) ? NULL : json_incref(item));
		map_put(options, name, joined);
	}
}

int options_add_config(json_t *options, unsigned groups, struct error *err)
{
	autofree char *dir = place_config(), *path = xasprintf("%s/ezaf/config.yaml", dir);
	autojson json_t *settings = json_object();

	if (!(groups & CONFIGURABLE))
		return 0;
	try(read_settings(path, settings, err));
	/* Even if this command does not use it, its jail must not see it. */
	map_put(options, "configured-key-file", get_ref(settings, "key-file"));
	options_fill(options, settings, groups);
	return 0;
}
