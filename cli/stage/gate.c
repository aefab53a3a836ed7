#include "cli/stage/gate.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/base/places.h"
#include "cli/base/scratch.h"
#include "cli/stage/apply.h"
#include "cli/stage/bundle.h"
#include "cli/stage/check.h"
#include "cli/stage/commits.h"
#include "cli/stage/freeze.h"
#include "cli/stage/review.h"
#include "common/path.h"

/* Of the changes in one record or result. The artifact's hash covers them all. */
#define LISTED_MAX 4000
#define LEAKS_RECORDED_MAX 100

int gate_open_stage(struct gate *gate, const char *run, const char *frozen, struct error *err)
{
	try(store_open(&gate->store, run, false, err));
	gate->workspace = xstrdup(get_str(gate->store.about, "workspace"));

	autojson json_t *kept = store_get(run, "secrets");
	if (!kept && store_has(run, "secrets"))
		return fail(err, -EBADMSG, "the list of secrets in %s is damaged",
			    gate->store.path);
	FOR_ITEMS(fingerprints, kept)
		try(secrets_add(&gate->secrets, fingerprints, err));
	if (frozen) {
		changes_init(&gate->changes, gate->store.contents);
		return bundle_read(frozen, &gate->changes, &gate->run, err);
	}
	gate->run = xstrdup(run);
	return freeze(&gate->store, &gate->changes, err);
}

int gate_open_bundle(struct gate *gate, const char *path, struct error *err)
{
	try(scratch_make("bundle", &gate->scratch, err));
	gate->contents = open(gate->scratch, O_DIRECTORY | O_CLOEXEC);
	changes_init(&gate->changes, gate->contents);
	return bundle_read(path, &gate->changes, &gate->run, err);
}

void gate_close(struct gate *gate)
{
	changes_free(&gate->changes);
	store_close(&gate->store);
	closep(&gate->contents);
	scratch_remove(&gate->scratch);
	free(gate->run);
	free(gate->workspace);
	secrets_free(&gate->secrets);
	json_decref(gate->review);
	*gate = (struct gate)GATE_CLOSED;
}

static void refuse(json_t *refusals, const char *path, json_t *reason)
{
	list_add(refusals, map_of("path", val_str(path), "reason", reason));
}

/* Commits that build on a history have no place where there is none. */
static void leave_out_commits(struct gate *gate)
{
	autofree char *dot_git = xasprintf("%s/.git", gate->workspace);

	if (!changes_have_commits(&gate->changes) || gate->changes.new_repository ||
	    access(dot_git, F_OK) == 0)
		return;
	json_array_clear(gate->changes.refs);
	map_put(gate->changes.withheld, COMMITS_PATH,
		val_str("this workspace has no repository for the commits"));
}

int gate_examine(struct gate *gate, bool to_apply, struct error *err)
{
	autojson json_t *leaks = json_array(), *refusals = json_array();
	struct changes *changes = &gate->changes;
	automap struct mapping objects = { 0 };

	if (to_apply)
		leave_out_commits(gate);

	bool commits = changes_have_commits(changes);
	if (commits && (commits_inspect(changes, gate->workspace,
					gate->secrets.count > 0 ? &objects : NULL, err) < 0 ||
			(to_apply && commits_apply(changes, gate->workspace, false, err) < 0)))
		refuse(refusals, COMMITS_PATH, val_str(err->text));
	try(leaks_find(&gate->secrets, changes, &objects, leaks, err));
	FOR_ITEMS(leak, leaks)
		refuse(refusals, get_str(leak, "path"),
		       val_printf("%s the secret %s (%s)",
				  streq(get_str(leak, "path"), COMMITS_PATH) ? "the commits hold"
									     : "it holds",
				  get_str(leak, "label"), get_str(leak, "encoding")));
	if (to_apply)
		try(check_changes(changes, gate->workspace, refusals, err));

	json_t *review = map_of("run", val_str(gate->run), "workspace", val_str(gate->workspace));
	json_object_update_new(review, review_make(changes, gate->workspace));
	map_put(review, "leaks", steal(leaks));
	map_put(review, "refusals", steal(refusals));
	gate->review = secrets_redact(&gate->secrets, review);
	return 0;
}

bool gate_refuses(const struct gate *gate)
{
	return json_array_size(json_object_get(gate->review, "refusals")) > 0;
}

int gate_release(struct gate *gate, struct error *err)
{
	if (gate_refuses(gate))
		return fail(err, -EPERM, "nothing was released");
	try(apply_changes(&gate->changes, gate->workspace, err));
	if (!streq(gate->workspace, get_str(gate->store.about, "workspace")))
		return 0;

	int r = store_advance(&gate->store, &gate->changes, err);
	return r < 0 ? fail_while(err, r, "the changes were released, but are still listed") : 0;
}

int gate_write_bundle(struct gate *gate, const char *path, struct error *err)
{
	if (gate_refuses(gate))
		return fail(err, -EPERM, "no bundle was written");
	return bundle_write(path, gate->run, &gate->changes, &gate->secrets, err);
}

json_t *gate_outcome(const struct gate *gate)
{
	static const char *const lists[] = { "changes", "refs", "commits", "withheld" };
	json_t *outcome = map_of("artifact", get_ref(gate->review, "artifact"));

	FOR_EACH(name, lists) {
		json_t *list = json_array();

		FOR_ITEMS(item, json_object_get(gate->review, *name))
			list_add(list, item_at < LISTED_MAX ? json_incref(item) : NULL);
		map_put(outcome, *name, list);
	}
	map_put(outcome, "changes_complete", json_boolean(gate->changes.count <= LISTED_MAX));
	return outcome;
}

int gate_record(const struct gate *gate, struct ledger_view *view, const char *bundle,
		struct error *err)
{
	json_t *fields = gate_outcome(gate);

	map_put(fields, bundle ? "bundle" : "workspace", val_str(bundle ?: gate->workspace));
	try(ledger_view_append(view, RECORD_RELEASE, fields, err));

	autojson json_t *head = hash_value(view->reader.chain.head);
	log_line("the ledger's head is now %s", json_string_value(head));
	return 0;
}

int gate_record_leaks(const struct gate *gate, struct ledger_view *view, struct error *err)
{
	FOR_ITEMS(leak, json_object_get(gate->review, "leaks")) {
		if (leak_at == LEAKS_RECORDED_MAX)
			break;

		json_t *fields = json_copy(leak);
		map_put(fields, "stream", val_str("artifact"));
		try(ledger_view_append(view, RECORD_LEAK, fields, err));
	}
	return 0;
}

void gate_say(struct buf *lines)
{
	for (char *rest = lines->data, *line; (line = strsep(&rest, "\n")) && rest;)
		log_line("%s", line);
	buf_truncate(lines, 0);
}
