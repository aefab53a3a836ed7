/*
 * jail.listen and jail.dial: one connection each, on the jail's own loopback.
 *
 * A port stays bound from one jail.listen to the next, so that callers wait in its backlog. It is
 * given up when the last effect that waits on it is cancelled.
 */
#pragma once

#include "tool-runner/init/init.h"

void port_listen(struct init *init, const struct message *message);
void port_dial(struct init *init, const struct message *message);
/* Input, credit or a cancel. Returns false if it is about another kind of effect. */
bool port_on_message(struct init *init, const struct message *message);
void port_cancel_all(struct init *init);
