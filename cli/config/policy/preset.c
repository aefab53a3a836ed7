#include "cli/config/policy/preset.h"

#include "common/embed.h"
#include "common/util.h"

EMBED(preset_read_only, "deploy/policies/read-only.yaml");
EMBED(preset_workspace, "deploy/policies/workspace.yaml");
EMBED(preset_ci, "deploy/policies/ci.yaml");

const char *const preset_names[] = { "read-only", "workspace", "ci", NULL };
static const char *const texts[] = { preset_read_only, preset_workspace, preset_ci };

const char *preset_text(const char *name)
{
	FOR_EACH(text, texts)
		if (streq(preset_names[text - texts], name))
			return *text;
	return NULL;
}
