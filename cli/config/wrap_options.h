/* What the options of `ezaf wrap` leave to the CLI's profile. */
#pragma once

#include "cli/config/options.h"
#include "common/fail.h"
#include "common/value.h"

/* Settles the mode, the vendor and the default policy. It is due before the key is taken. */
int wrap_complete_options(struct options *options, struct error *err);
