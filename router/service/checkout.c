#include "router/service/checkout.h"

#include "common/path.h"
#include "proto/checkout.h"
#include "router/capture.h"
#include "router/peer.h"
#include "router/run.h"

const char *checkout_of(struct run *run)
{
	const struct peer *runner = run_handler_for(run, "shell.run");

	return runner ? get_str(runner->status, "checkout") : NULL;
}

/* To work on it is to read all of it. */
static bool may_use(struct run *run, const char *checkout)
{
	return get_bool(run->client, "admin") || peer_has_workspace(run->owner, checkout) ||
	       get_str(json_object_get(run->client, "policy"), "runner");
}

static int check_suitable(struct run *run, json_t *jail, struct error *err)
{
	static const char *const mounts[] = { "ro", "rw", "rootfs", "home", "placed" };

	if (json_object_get(run->asked, "resume") || json_object_get(run->asked, "ui"))
		return fail(err, -ENOTSUP, "it cannot resume or fork a run, or wrap a CLI");
	FOR_EACH(kind, mounts) {
		json_t *given = json_object_get(jail, *kind);

		if (given && !(json_is_array(given) && json_array_size(given) == 0))
			return fail(err, -ENOTSUP, "it can mount nothing else. Leave out --%s",
				    *kind);
	}
	return 0;
}

static json_t *hidden_in(const char *checkout, const char *workspace, json_t *paths)
{
	json_t *moved = json_array();

	FOR_ITEMS(item, paths) {
		const char *path = json_string_value(item);

		list_add(moved, path && path_within(path, workspace)
					? val_printf("%s%s", checkout, path + strlen(workspace))
					: json_incref(item));
	}
	return moved;
}

int checkout_adopt(struct run *run, struct error *err)
{
	const char *checkout = checkout_of(run), *name = run_handler_for(run, "shell.run")->name;
	autojson json_t *given = get_ref(run->asked, "jail") ?: json_object();

	if (!may_use(run, checkout))
		return fail(err, -EPERM,
			    "the checkout of \"%s\", %s, is outside this user's workspace roots",
			    name, checkout);
	if (check_suitable(run, given, err) < 0)
		return fail_while(err, -ENOTSUP, "the runner \"%s\" has a checkout of its own",
				  name);

	json_t *jail = json_copy(given);
	json_object_del(jail, "stage");
	json_object_del(jail, "copy_of");
	map_put(jail, "hide",
		hidden_in(checkout, get_str(run->asked, "workspace"),
			  json_object_get(given, "hide")));
	/* A delegate works on the same copy as its ancestors. */
	for (const struct run *above = run->parent; above; above = above->parent)
		map_put(jail, "copy_of", val_str(above->id));
	map_put(run->asked, "jail", jail);
	map_put(run->asked, "workspace", val_str(checkout));
	map_put(run->asked, "staged", json_true());
	map_put(run->facts, "checkout", val_str(checkout));
	return 0;
}

int checkout_on_part(struct peer *runner, struct run *run, json_t *inspect, struct error *err)
{
	size_t len;
	const char *text = get_bytes(inspect, "text", &len);

	if (runner != run_handler_for(run, "shell.run") || !checkout_of(run) ||
	    (run->remote_bundle_bytes += len) > REMOTE_BUNDLE_MAX)
		return fail(err, -EPROTO, "it sent a bundle unasked, or one that is too large");
	run->remote_bundle = run->remote_bundle ?: capture_new(run, NULL, "output", "bundle", true);
	capture_add(run->remote_bundle, text, len);
	peer_send(run->owner, MSG_INSPECT, run->id, "", json_incref(inspect));
	return 0;
}

void checkout_finish(struct run *run, json_t *ended)
{
	if (run->remote_bundle)
		map_put(run->ending, "left_out", get_ref(ended, "reason"));
	capture_finish(steal(run->remote_bundle), false, ended ? run->ending : NULL);
}
