#include "cli/config/options.h"

#include "cli/config/policy/preset.h"

#define JAIL_FLAG_ROW(type, member, path, traits, kind, ...) \
	FLAG_ROW(kind, member, __VA_ARGS__, \
		 OPTION_SAVED | (path == PATH_HIDDEN ? OPTION_OR_RELATIVE : 0))
#define NAME(kind, member, name, ...) name,
#define JAIL_NAME(type, member, path, traits, kind, name, ...) name,

/* clang-format off */
const struct flag task_flags[] = { TASK_FLAGS(FLAG_ROW) { 0 } };
const struct flag once_flags[] = { ONCE_FLAGS(FLAG_ROW) { 0 } };
const struct flag result_flags[] = { RESULT_FLAGS(FLAG_ROW) { 0 } };
const struct flag json_flags[] = { JSON_FLAGS(FLAG_ROW) { 0 } };
const struct flag model_flags[] = { MODEL_FLAGS(FLAG_ROW) { 0 } };
const struct flag policy_flags[] = { POLICY_FLAGS(FLAG_ROW) { 0 } };
const struct flag consent_flags[] = { CONSENT_FLAGS(FLAG_ROW) { 0 } };
const struct flag stage_flags[] = { STAGE_FLAGS(FLAG_ROW) { 0 } };
const struct flag checkpoint_flags[] = { CHECKPOINT_FLAGS(FLAG_ROW) { 0 } };
const struct flag network_flags[] = { NETWORK_FLAGS(FLAG_ROW) { 0 } };
const struct flag connect_flags[] = { CONNECT_FLAGS(FLAG_ROW) { 0 } };
const struct flag workspace_flags[] = { WORKSPACE_FLAGS(FLAG_ROW) { 0 } };
const struct flag ledger_flags[] = { LEDGER_FLAGS(FLAG_ROW) { 0 } };
const struct flag wrap_flags[] = { WRAP_FLAGS(FLAG_ROW) { 0 } };
const struct flag dial_flags[] = { DIAL_FLAGS(FLAG_ROW) { 0 } };
const struct flag jail_flags[] = { JAIL_OPTIONS(FLAG_ROW) { 0 } };
/* clang-format on */

const struct flag *const shared_flags[] = {
	task_flags,       once_flags,    result_flags, json_flags,    model_flags,
	policy_flags,     consent_flags, stage_flags,  network_flags, connect_flags,
	workspace_flags,  ledger_flags,  wrap_flags,   dial_flags,    jail_flags,
	checkpoint_flags, NULL
};

const struct option_names option_names = { ALL_OPTIONS(NAME) };

void options_put(struct options *options, const char *name, json_t *value)
{
	json_object_del(value ? NULL : options->map, name);
	map_put(options->map, name, value);
	*options = options_read(options->map);
}

void options_drop(struct options *options, unsigned traits)
{
	FOR_FLAGS(flag, shared_flags)
		if (flag->traits & traits)
			json_object_del(options->map, flag->name);
	*options = options_read(options->map);
}

const char *options_operand(const struct options *options, size_t index)
{
	return list_str(options->operands, index);
}

bool option_is_path(const struct flag *flag, const char *text)
{
	return flag_is_path(flag) &&
	       !(flag->traits & OPTION_OR_ADDRESS && strchr(text, ':') && !strchr(text, '/')) &&
	       !(flag->traits & OPTION_OR_PRESET && preset_text(text)) &&
	       !(flag->traits & OPTION_OR_RELATIVE && text[0] != '/' && !after_prefix(text, "~/"));
}
