/* What must hold before a run may start, and the header record that says it did. */
#pragma once

#include "router/router.h"

/* Watches for the secrets that `body` lists. */
int header_add_secrets(struct run *run, json_t *body, struct error *err);
int header_write(struct run *run, struct error *err);
