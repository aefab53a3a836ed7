/* A run as the page is told it: its records, less what is never shown. web/story.js reads it. */
#pragma once

#include "cli/reader/report/html.h"

/*
 * Adds the run's story and those of its delegates, and fills in what `row` lacks of `run`, `task`,
 * `model`, `outcome` and `totals`. Sets its `story`, and its `flaw` if the ledger is not whole.
 * Fails, and adds nothing, if not even the header can be read.
 */
int story_add(struct page *page, const char *run, json_t *row, struct error *err);
