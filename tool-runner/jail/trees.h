/* Turns a plan's binds into detached mounts, each with its final flags before it is attached. */
#pragma once

#include "tool-runner/jail/plan.h"

/*
 * Root does this before it enters the jail, since the jail's user could not reach its files.
 * Anyone else does it inside, where they first have the right to mount.
 */
int trees_open(struct plan *plan, struct error *err);
/* A read-only mount of one file, so that nothing can change it through /proc/PID/exe. */
int tree_of_program(const char *path, struct error *err);
void trees_close(struct plan *plan);
