/* Budgets of tokens, turns, time and money. What a delegate uses, its ancestors have used too. */
#pragma once

#include "router/router.h"

/* The topmost run's prices count. Fails if there is none, and a budget of money needs one. */
int budget_find_price(struct run *run, const char *model, json_t **price, struct error *err);
/* Ends the run when its time is up. */
void budget_start_clock(struct run *run);
/* Fails if the run may start nothing more. Without `calls_model`, only time counts. */
int budget_check(struct run *run, bool calls_model, struct error *err);
void budget_open_call(struct run *run);
/* Charges the run's ancestors. Returns the cost, or NULL if that is not known. */
json_t *budget_close_call(struct run *run, json_t *price, json_t *usage);
