/*
 * Whether an effect may go ahead: by the policy of its run and of every ancestor, and by the user.
 */
#pragma once

#include "router/effect.h"

/* Starts the effect, finishes it, or asks the user. */
void decide(struct effect *effect);
/* If `result` is a redirect, decides the effect again for its new address, and returns true. */
bool decide_redirect(struct effect *effect, const struct result_message *result);

message_fn decide_on_answer, decide_on_grant;
