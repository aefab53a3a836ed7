/* The socket to `ezaf`, which answers requests in their order. To lose it is fatal. */
#pragma once

#include "proto/reader.h"

void parent_send(const struct reader_request *request);
/* Returns the file that came with the reply, or -1. */
int parent_receive(struct reader_reply *reply);
