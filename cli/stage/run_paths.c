#include "cli/stage/run_paths.h"

#include <unistd.h>

#include "cli/base/places.h"
#include "cli/stage/store.h"
#include "common/io.h"
#include "common/path.h"
#include "proto/pack.h"

static char *file_of(const char *run)
{
	autofree char *state = place_state();

	return xasprintf("%s/" STAGE_PATHS "/%s", state, run);
}

static bool is_saved(const char *path)
{
	return access(path, F_OK) == 0 || errno != ENOENT;
}

json_t *run_paths_load(const char *run)
{
	autofree char *path = file_of(run);

	if (!run_id_valid(run))
		return NULL;
	return is_saved(path) ? value_load(path) : store_get(run, STORE_ABOUT);
}

int run_paths_save(const char *run, const struct stage_order *order, struct error *err)
{
	autofree char *path = file_of(run), *folder = path_parent(path);
	autojson json_t *paths =
		map_of("workspace", val_str(order->workspace), "ledger", val_str(order->ledger),
		       "checkout", val_str(order->checkout));
	autojson json_t *saved = value_load(path);
	autobuf struct buf packed = { 0 };

	if (json_equal(paths, saved))
		return 0;
	try(pack_value(paths, &packed, err));
	if (make_dirs(folder, 0700) < 0 || replace_file(path, packed.data, packed.len) < 0)
		return fail(err, -errno, "cannot write %s: %m", path);
	return 0;
}

int run_paths_adopt(const char *run, struct error *err)
{
	autofree char *path = file_of(run);

	if (!store_has(run, ".") || is_saved(path))
		return 0;

	autojson json_t *about = store_get(run, STORE_ABOUT);
	struct run_paths paths = run_paths_read(about);
	return run_paths_save(run,
			      &(struct stage_order){ .workspace = paths.workspace,
						     .ledger = paths.ledger,
						     .checkout = paths.checkout },
			      err);
}
