#include "cli/stage/remote_bundle.h"

#include "cli/remote/remote.h"
#include "cli/stage/bundle.h"

bool remote_bundle_is_expected(const struct session *session)
{
	const char *name = session->options->runner ?: get_str(session->policy, "runner");
	autoremote struct remote remote = { 0 };
	struct error unused;

	if (!name || !session->options->connect ||
	    remote_open(&remote, session->options, &unused) < 0 ||
	    remote_ask_handlers(&remote, &unused) < 0)
		return false;
	FOR_ITEMS(peer, json_object_get(remote.reply, "peers"))
		if (streq(get_str(peer, "name"), name) && get_str(peer, "checkout"))
			return true;
	return false;
}

int remote_bundle_check_can_go_on(const char *run, struct error *err)
{
	autojson json_t *about = store_get(run, "about");

	if (get_str(about, "checkout"))
		return fail(
			err, -ENOTSUP,
			"run %s worked on a runner's own checkout, and its copy of that is gone. "
			"`ezaf diff %s` shows what it returned; start a new run for the rest",
			run, run);
	return 0;
}

int remote_bundle_await(struct session *session, struct error *err)
{
	autofree char *ledger = session->ledger ? xrealpath(session->ledger) : NULL;
	autojson json_t *about =
		map_of("workspace", val_str(session->workspace), "ledger", val_str(ledger),
		       "checkout", get_ref(session->facts, "checkout"));
	autostore struct store store = STORE_CLOSED;

	try(store_open(&store, session->run, true, err));
	session->staged = true;
	/* The operator may have chosen the runner, after a copy was made here. */
	try(store_empty(&store, err));
	return store_put(&store, "about", about, err);
}

int remote_bundle_keep(struct session *session, struct error *err)
{
	autobuf struct buf bundle = steal_as(session->remote_bundle, (struct buf){ 0 });
	const char *left_out = get_str(session->ended, "left_out");
	autostore struct store store = STORE_CLOSED;

	if (!json_object_get(session->ended, "bundle"))
		return fail(err, -ENODATA, "the runner did not return the run's changes");
	if (left_out)
		log_line(
			"warning: the runner did not return %s: too large, unreadable, or git's own",
			left_out);
	try(store_open(&store, session->run, false, err));
	if (tree_put(store.dir, STAGE_REMOTE_BUNDLE, bundle.data, bundle.len) < 0)
		return fail(err, -errno, "cannot keep the run's changes in %s: %m", store.path);
	return 0;
}

int remote_bundle_read(const struct store *store, struct changes *changes, struct error *err)
{
	autofree char *path = xasprintf("%s/" STAGE_REMOTE_BUNDLE, store->path), *unused = NULL;

	return bundle_read(path, changes, &unused, err);
}

int remote_bundle_advance(const struct store *store, const struct changes *released,
			  struct error *err)
{
	autofree char *path = xasprintf("%s/" STAGE_REMOTE_BUNDLE, store->path);
	autochanges struct changes rest = { 0 };
	size_t kept = 0;

	changes_init(&rest, store->contents);
	try(remote_bundle_read(store, &rest, err));
	FOR_CHANGES(change, &rest) {
		if (changes_find(released, change->path))
			free(change->path);
		else
			rest.items[kept++] = *change;
	}
	rest.count = kept;
	if (changes_have_commits(released))
		json_array_clear(rest.refs);
	return bundle_write(path, store->run, &rest, &(struct secrets){ 0 }, err);
}
