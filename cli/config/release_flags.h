/* The flags of `ezaf release`, which ezaf-stage reads too. */
#pragma once

#include "common/flags.h"

/* clang-format off */
#define RELEASE_FLAGS(F) \
	F(SWITCH, check, "check", NULL, "verify, and apply nothing") \
	F(SWITCH, yes, "yes", NULL, "approve whatever the policy asks about") \
	F(TEXT, branch, "branch", "NAME", "commit the changes to a new branch, and touch no file") \
	F(PATH, bundle, "bundle", "FILE", \
	  "write the staged changes to a file that another machine can apply")
/* clang-format on */
FLAGS(release_flags, RELEASE_FLAGS);
