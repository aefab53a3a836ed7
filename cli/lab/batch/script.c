/* --script: replies from a file, played by a vendor on loopback. It knows a task by its prompt. */
#include "cli/lab/batch/batch.h"

#include <ctype.h>
#include <sodium.h>

#include "cli/base/scratch.h"
#include "common/config.h"
#include "common/text.h"

static int read_step(const struct config *config, json_t *step, json_t *replies, struct error *err)
{
	static const char *const keys[] = { "say", "run", "tool", "input", NULL };
	const char *key;
	json_t *value;

	try(config_check_keys(config, step, keys, err));
	json_object_foreach(step, key, value) {
		if (streq(key, "input") && (!json_is_object(value) || !get_str(step, "tool")))
			return config_fail(config, step, key, err,
					   "\"input\" has the arguments of a \"tool\", by name");
		if (!streq(key, "input") && !json_is_string(value))
			return config_fail(config, step, key, err, "\"%s\" takes some text", key);
	}
	if (get_str(step, "run") && get_str(step, "tool"))
		return config_fail(config, step, "tool", err,
				   "a step has \"run\" or \"tool\", and not both");

	json_t *calls = json_array();
	if (get_str(step, "run"))
		list_add(calls, map_of("name", val_str("bash"), "input",
				       map_of("command", get_ref(step, "run"))));
	if (get_str(step, "tool"))
		list_add(calls, map_of("name", get_ref(step, "tool"), "input",
				       get_ref(step, "input") ?: json_object()));
	list_add(replies, map_of("text", get_ref(step, "say"), "calls", calls));
	return 0;
}

static int read_steps(const struct config *config, const char *name, json_t *replies,
		      struct error *err)
{
	json_t *steps = json_object_get(config->root, name);
	bool sound = json_array_size(steps) > 0;

	FOR_ITEMS(step, steps)
		sound &= json_object_size(step) > 0;
	if (!sound)
		return config_fail(
			config, config->root, name, err,
			"\"%s\" needs a list of steps, as in [{run: make}, {say: Done.}]", name);
	FOR_ITEMS(step, steps)
		try(read_step(config, step, replies, err));
	return 0;
}

/* As `ezaf run` sends it. */
static char *prompt_of(json_t *task)
{
	size_t len;
	const char *text = get_bytes(task, "prompt", &len);

	text_trim(&text, &len);
	return xstrndup(text, len);
}

int script_load(struct batch *batch, struct error *err)
{
	autoconfig struct config config = { 0 };

	if (!get_str(batch->options->map, "script"))
		return 0;
	if (batch->options->connect)
		return fail(err, -EINVAL,
			    "--script needs services of its own; leave out --connect");
	try(config_load(&config, get_str(batch->options->map, "script"), err));
	batch->script = json_object();
	FOR_ITEMS(task, batch->tasks) {
		const char *name = get_str(task, "name");
		autofree char *prompt = prompt_of(task);
		autojson json_t *replies = json_array();

		if (json_object_get(task, "wrap") && !json_object_get(config.root, name))
			continue;
		try(read_steps(&config, name, replies, err));

		json_t *earlier = json_object_get(batch->script, prompt);
		if (earlier && !json_equal(earlier, replies))
			return config_fail(&config, config.root, name, err,
					   "\"%s\" has an earlier task's prompt, but other steps",
					   name);
		map_put(task, "script", json_incref(replies));
		map_put(batch->script, prompt, steal(replies));
	}
	return 0;
}

static json_t *play(json_t *request, const char *key, uint16_t port, void *script)
{
	json_t *messages = json_object_get(request, "messages"),
	       *first = json_array_get(messages, 0);
	json_t *replies = json_object_get(script, get_str(first, "content"));

	FOR_ITEMS(block, json_object_get(first, "content"))
		replies = json_object_get(script, get_str(block, "text")) ?: replies;
	return json_incref(json_array_get(replies, json_array_size(messages) / 2))
		       ?: map_of("status", val_int(400), "body",
				 val_str("the script has no further step"));
}

int script_start(struct batch *batch, struct error *err)
{
	static const char *const real[] = { "key-fd", "key-command", "thinking" };
	const char *file = basename(get_str(batch->options->map, "script"));
	autofree char *name = xstrndup(file, strcspn(file, ".")),
		      *key = xasprintf("sk-ezaf-script-%08x%08x", randombytes_random(),
				       randombytes_random());

	for (char *c = name; *c; c++)
		*c = isalnum((uint8_t)*c) ? *c : '-';
	batch->vendor = (struct scripted_vendor){ play, batch->script };
	try(scratch_put(batch->scratch, "key", key, 0600, err));
	try(scripted_vendor_start(&batch->vendor, err));
	FOR_EACH(option, real)
		options_put(batch->options, *option, NULL);
	options_set(batch->options, model, val_printf("anthropic/scripted-%s", name));
	options_set(batch->options, base_url,
		    val_printf("http://127.0.0.1:%u", batch->vendor.port));
	options_set(batch->options, key_file, val_printf("%s/key", batch->scratch));
	return 0;
}
