/*
 * The broker's side of one jail. Init shares a user with generated code, so whatever it says is
 * held to the protocol here: a lie ends its own run, and cannot get the broker dropped.
 */
#pragma once

#include "tool-runner/broker.h"

struct jail *relay_find(struct broker *broker, const char *run);
void relay_open(struct broker *broker, const struct message *message);
void relay_from_router(struct jail *jail, const struct message *message);
/* Closes the jail's sockets, upon which its warden kills it. */
void relay_free(struct jail *jail);
