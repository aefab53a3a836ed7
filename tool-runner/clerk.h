/* The broker's side of a run's copy of the checkout: see proto/checkout.h. */
#pragma once

#include "tool-runner/broker.h"

struct clerk;

/* Each may free the clerk. */
struct clerk_ops {
	void (*copied)(void *context);
	/* The whole bundle is on its way to the router. `left_out` may be NULL. */
	void (*returned)(void *context, const char *left_out);
	void (*failed)(void *context, const char *reason);
};

/* Asks for a copy. `run` must outlive the clerk. */
int clerk_new(struct clerk **clerk, struct broker *broker, const char *run,
	      const struct clerk_ops *ops, void *context, struct error *err);
/* NULL until it has been copied. */
const char *clerk_stage(const struct clerk *clerk);
void clerk_ask_for_bundle(struct clerk *clerk);
/* The copy goes with it. Does nothing with NULL. */
void clerk_free(struct clerk *clerk);
