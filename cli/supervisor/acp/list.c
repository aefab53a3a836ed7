/* The conversations that an editor can go back to, whether it or `ezaf run` began them. */
#include <time.h>

#include "cli/ledger/last_use.h"
#include "cli/ledger/runs.h"
#include "cli/supervisor/acp/server.h"
#include "common/text.h"

#define LISTED_MAX 50
#define TITLE_MAX 100

static void note(void *info, const struct record *record)
{
	const char *text =
		record->type == RECORD_TURN ? json_string_value(record->turn.text.value) : NULL;
	time_t seconds = record->time_ms / 1000;
	char stamp[sizeof "2000-01-01T00:00:00Z"];
	struct tm parts;

	if (!text)
		return;
	if (!get_str(info, "title"))
		map_put(info, "title",
			val_bytes(text, utf8_whole(text, MIN(strcspn(text, "\n"), TITLE_MAX))));
	if (gmtime_r(&seconds, &parts) && strftime(stamp, sizeof stamp, "%FT%TZ", &parts) > 0)
		map_put(info, "updatedAt", val_str(stamp));
}

/* NULL unless it is a conversation in which something was said. */
static json_t *describe(const char *id)
{
	autojson json_t *info = map_of("sessionId", val_str(id));
	autoview struct ledger_view recorded = { note, info };
	autofree char *ledger = ledger_of(id);
	struct error unused;

	if (ledger_view_open(&recorded, ledger, LEDGER_READ, &unused) < 0 ||
	    !is_conversation(&recorded) || !get_str(info, "title"))
		return NULL;
	map_put(info, "cwd", val_str(recorded.settings.workspace));
	return steal(info);
}

/* The latest comes first. The cursor is the id at which the last page ended. */
json_t *sessions_list(json_t *params)
{
	const char *cwd = get_str(params, "cwd"), *cursor = get_str(params, "cursor"), *id = NULL;
	autofree char *real = cwd ? xrealpath(cwd) : NULL;
	autojson json_t *ids = runs_list(), *uses = last_use_load();
	json_t *page = json_array();
	size_t left = json_array_size(ids);

	while (left > 0 && json_array_size(page) < LISTED_MAX) {
		id = json_string_value(json_array_get(ids, --left));
		if (run_is_delegate(id) || (cursor && last_use_compare(uses, id, cursor) >= 0))
			continue;

		autojson json_t *info = describe(id);
		if (!cwd || streq(get_str(info, "cwd"), real))
			list_add(page, steal(info));
	}
	return map_of("sessions", page, "nextCursor", left > 0 ? val_str(id) : NULL);
}
