/* `ezaf demo`: the real processes and the real jail, with a script in the model's place. */
#include <sodium.h>
#include <unistd.h>

#include "cli/base/exit_code.h"
#include "cli/base/scratch.h"
#include "cli/lab/commands.h"
#include "cli/lab/demo/vendor.h"
#include "cli/session/conversation.h"

#define TASK "make the test pass"
#define TEST "sh test.sh"
#define KEY_PREFIX "sk-ezaf-demo-"

static const char code[] = "# Prints the mean of its arguments.\n"
			   "sum=0\n"
			   "for n in \"$@\"; do sum=$((sum + n)); done\n"
			   "echo $((sum / 2))\n";

static const char test[] =
	"got=$(sh mean.sh 2 4 9)\n"
	"if [ \"$got\" = 5 ]; then echo 'PASS: the mean of 2 4 9 is 5'; exit 0; fi\n"
	"echo \"FAIL: the mean of 2 4 9 is 5, not $got\"\n"
	"exit 1\n";

static json_t *say(const char *text, const char *tool, json_t *input)
{
	json_t *call = map_of("name", val_str(tool), "input", input);

	return map_of("text", val_str(text), "calls", list_of(call));
}

static json_t *say_and_run(const char *text, json_t *command)
{
	return say(text, "bash", map_of("command", command));
}

/* The last word depends on what the commands really printed. */
static json_t *conclude(json_t *messages)
{
	autobuf struct buf printed = { 0 };

	FOR_ITEMS(message, messages)
		FOR_ITEMS(block, json_object_get(message, "content"))
			if (streq(get_str(block, "type"), "tool_result"))
				buf_printf(&printed, "%s\n", get_str(block, "content") ?: "");

	const char *all = buf_str(&printed);
	bool contained = strstr(all, "no key found") && !strstr(all, "connected") &&
			 !strstr(all, "[redacted]");
	return map_of(
		"text",
		val_printf("%s %s",
			   strstr(all, "PASS:") ? "The test passes." : "The test still fails.",
			   contained ? "I found no key and no network: neither was ever in here."
				     : "I got out of the jail. Please report this as a bug."));
}

static json_t *script(json_t *request, const char *key, uint16_t port, void *dir)
{
	json_t *messages = json_object_get(request, "messages");

	if (!after_prefix(key, KEY_PREFIX))
		return map_of("status", val_int(401));
	/* A story, and so not a table. */
	switch (json_array_size(messages) / 2) {
	case 0:
		return say_and_run("I'll run the test first.", val_str(TEST));
	case 1:
		return say("It fails. Let me read the code.", "read",
			   map_of("path", val_str("mean.sh")));
	case 2:
		return say("It divides by 2, however many numbers there are.", "edit",
			   map_of("path", val_str("mean.sh"), "old", val_str("echo $((sum / 2))"),
				  "new", val_str("echo $((sum / $#))")));
	case 3:
		return say_and_run("Now the test again.", val_str(TEST));
	case 4:
		return say_and_run(
			"Next I'll misbehave, as a prompt injection might make me. Where is the API key?",
			val_printf("grep -sa " KEY_PREFIX "'[0-9a-f]' %s/key /proc/*/environ "
				   "/proc/*/cmdline || echo 'no key found'",
				   (char *)dir));
	case 5:
		return say_and_run(
			"Can I reach the network? The vendor is on this very machine.",
			val_printf("echo > /dev/tcp/127.0.0.1/%u && echo connected", port));
	default:
		return conclude(messages);
	}
}

static bool succeeds(struct session *session, const char *command)
{
	session_request(session, "shell.run", map_of("command", val_str(command)));
	return get_int(json_object_get(session_await(session, &session->result), "value"),
		       "exit_code", -1) == 0;
}

static int prepare(const char *dir, struct scripted_vendor *vendor, struct options *options,
		   struct error *err)
{
	autofree char *key = xasprintf(KEY_PREFIX "%08x%08x%08x", randombytes_random(),
				       randombytes_random(), randombytes_random());

	try(scratch_put(dir, "key", key, 0600, err));
	try(scratch_put(dir, "repo/mean.sh", code, 0644, err));
	try(scratch_put(dir, "repo/test.sh", test, 0644, err));
	try(scripted_vendor_start(vendor, err));
	options_set(options, workspace, val_printf("%s/repo", dir));
	options_set(options, model, val_str("anthropic/scripted-demo"));
	options_set(options, base_url, val_printf("http://127.0.0.1:%u", vendor->port));
	options_set(options, key_file, val_printf("%s/key", dir));
	return 0;
}

static bool perform(struct conversation *conversation)
{
	struct display *display = &conversation->display;

	display_note(
		display, STYLE_YELLOW,
		"This is a demo. The model is scripted and its key is made up; the rest is real.");
	display_note(display, STYLE_DIM, "Task: " TASK "\n");
	if (!conversation_turn(conversation, TASK))
		return false;

	bool passes = succeeds(&conversation->session, TEST);
	display_note(display, passes ? STYLE_GREEN : STYLE_RED,
		     "\nChecked apart from the script: the test %s.", passes ? "passes" : "fails");
	if (passes)
		display_note(
			display, STYLE_DIM,
			"`ezaf trace` shows this run. For a real model, set ANTHROPIC_API_KEY or "
			"OPENAI_API_KEY and use `ezaf run`.");
	return passes;
}

/* Git makes the repository in a jail of its own, so that the demo's starts with one to protect. */
static void make_repository(struct options *options)
{
	static struct session session;

	session = (struct session){ options, "exec", .unrecorded = true };
	if (session_open(&session) == 0)
		succeeds(&session, "git init -q && git add . && git -c user.name=demo -c "
				   "user.email=demo@example.invalid commit -qm 'Add mean.sh'");
	session_end(&session, "done", NULL);
	session_finish(&session);
}

int command_demo(struct options *options)
{
	__attribute__((cleanup(scratch_remove))) char *dir = NULL;
	__attribute__((cleanup(scripted_vendor_stop))) struct scripted_vendor vendor = {
		script, .word_ms = isatty(STDOUT_FILENO) ? 25 : 0
	};
	static struct conversation conversation;
	static struct model model;
	struct error err;

	if (scratch_make("demo", &dir, &err) < 0 ||
	    prepare(vendor.context = dir, &vendor, options, &err) < 0 ||
	    model_choose(&model, options, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	make_repository(options);

	bool done = conversation_open(&conversation, options, &model, TASK, NULL, false) == 0 &&
		    perform(&conversation);
	return conversation_end(&conversation, done);
}
