/*
 * One HTML file about any number of runs. All that comes from a run goes in as JSON, in elements
 * that a browser does not run, and the scripts in web/ put it on the screen only as text.
 */
#pragma once

#include "proto/schema.h"

struct report {
	struct buf data; /* the elements that hold JSON */
	json_t *rows;    /* one for each run: see web/runs.js */
	json_t *notices; /* what is wrong, but with no one run */
	int64_t ledgers; /* how many are in `data` */
};

/* What is read back of a row, or of the like for a delegate. */
#define REPORT_ROW_FIELDS(F) F(STRING, run) F(STRING, task) F(STRING, outcome) F(STRING, flaw)
SCHEMA(report_row, REPORT_ROW_FIELDS);

#define autoreport __attribute__((cleanup(report_deinit)))

void report_init(struct report *report);
void report_deinit(struct report *report);
/* Appends `value` as JSON that cannot end the element that it is in. */
void report_add_json(struct report *report, json_t *value);
/* Ends it, and moves it into `html`. */
void report_render(struct report *report, struct buf *html);
