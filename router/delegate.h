/* agent.delegate: a child run, with a jail and a ledger of its own, that serves one effect. */
#pragma once

#include "router/effect.h"

/* Opens the child, or finishes the effect with the reason why not. */
void delegate_start(struct effect *effect);
/* Gives the parent its result. The child has ended, or failed to open. */
void delegate_report(struct run *child);
