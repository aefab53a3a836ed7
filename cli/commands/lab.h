/* The commands that ezaf-lab carries out. */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "cli/commands/command.h"
#include "common/io.h"
#include "proto/lab.h"
#include "proto/memfd_value.h"

/* Becomes ezaf-lab. By now a vendor's key is in a pipe, and no longer in the environment. */
static inline int exec_lab(const char *command, struct options *options)
{
	struct error err;
	autofree char *program = sibling_program("ezaf-lab");
	int fd = memfd_value_write(options->map, &err);
	autofree char *flag = xasprintf("--options-fd=%d", fd);

	if (fd < 0)
		die("cannot pass the options and the policy on: %s", err.text);
	fcntl(fd, F_SETFD, 0);
	execl(program, program, "--command", command, flag, NULL);
	die("cannot run %s: %m. Install EZAF again", program);
}
