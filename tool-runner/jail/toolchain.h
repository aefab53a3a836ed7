#pragma once

#include "tool-runner/jail/plan.h"

/* Adds the toolchains on the user's PATH, read-only and without their credentials, and PATH. */
void toolchains_plan(struct plan *plan);
