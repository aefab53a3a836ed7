/* A ledger in a report: its records, less what is never shown. web/ledger.js reads them. */
#pragma once

#include "cli/reader/file.h"
#include "cli/reader/report/html.h"

/*
 * Adds a run's ledger and those of its delegates, and fills in what `row` lacks of `run`, `task`,
 * `model`, `outcome` and `totals`. Sets its `number`, and its `flaw` if the ledger is not whole.
 * Fails, and adds nothing, if not even the header can be read.
 */
int report_add_ledger(struct report *report, const struct given_file *file, json_t *row,
		      struct error *err);
