/* The user's side of hiding files: --hide, --show, and their own kinds of secret file. */
#pragma once

#include "cli/config/options.h"
#include "proto/message.h"

int hiding_settings(const struct options *options, const char *workspace, json_t *jail,
		    struct error *err);
/* Says what the runner hid. */
void hiding_report(const struct options *options, const char *workspace,
		   const struct opened_message *opened);
