/* The broker's side of a run's copy of the checkout: see proto/checkout.h. */
#pragma once

#include "tool-runner/broker.h"

struct checkout_client;

/* Each may free the client. */
struct checkout_client_ops {
	void (*copied)(void *context);
	/* The whole bundle is on its way to the router. `left_out` may be NULL. */
	void (*bundle_sent)(void *context, const char *left_out);
	void (*failed)(void *context, const char *reason);
};

/* Asks for a copy. `run` must outlive the client. */
int checkout_client_new(struct checkout_client **client, struct broker *broker, const char *run,
			const struct checkout_client_ops *ops, void *context, struct error *err);
/* NULL until it has been copied. */
const char *checkout_client_stage(const struct checkout_client *client);
void checkout_client_ask_for_bundle(struct checkout_client *client);
/* The copy goes with it. Does nothing with NULL. */
void checkout_client_free(struct checkout_client *client);
