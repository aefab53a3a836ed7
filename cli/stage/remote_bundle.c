#include "cli/stage/remote_bundle.h"

#include "cli/stage/bundle.h"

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
