/* What the options of `ezaf wrap` leave to the CLI's profile. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* The model that the CLI is told to use, if any. */
#define OPTION_CLI_MODEL "cli-model"

/* Settles the mode, the vendor and the default policy. It is due before the key is taken. */
int wrap_complete_options(json_t *options, json_t *given, struct error *err);
