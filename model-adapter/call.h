/* One model.complete: its attempts, its live output, and its result. */
#pragma once

#include "model-adapter/adapter.h"

void call_on_request(struct session *session, const struct message *message);
void call_on_credit(struct session *session, const struct message *message);
void call_on_cancel(struct session *session, const struct message *message);
void call_cancel_all(struct session *session);
void call_on_transfer_done(void *context, CURLcode code);
