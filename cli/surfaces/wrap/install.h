/* Where a known CLI is installed, and which version it is. It is never run to find out. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

struct install {
	char *program; /* as the UI jail can run it */
	char *tree;    /* the file or folder that has all it needs */
	char *version; /* or NULL */
	bool exposed;  /* generated code could have changed it, or a link to it */
};

/* `writable` lists the folders that generated code can write. */
int install_find(struct install *install, json_t *profile, const char *given, json_t *writable,
		 struct error *err);
