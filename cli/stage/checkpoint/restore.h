#pragma once

#include "cli/stage/checkpoint/plan.h"

/*
 * Carries out a plan that has no collisions. Each file is replaced in one step, and checked as it
 * is, so after a failure or a kill a new plan takes up what is left.
 */
int restore(const struct plan *plan, struct error *err);
