/*
 * One HTML file about any number of runs. All that comes from a run goes in as JSON, in elements
 * that a browser does not run, and the scripts in web/ put it on the screen only as text.
 */
#pragma once

#include "common/fail.h"
#include "common/value.h"

struct page {
	struct buf data; /* the elements that hold JSON */
	json_t *rows;    /* one for each run: see web/runs.js */
	json_t *notices; /* what is wrong, but with no one run */
	int64_t stories;
};

#define autopage __attribute__((cleanup(page_deinit)))

void page_init(struct page *page);
void page_deinit(struct page *page);
/* Appends `value` as JSON that cannot end the element that it is in. */
void page_add_json(struct page *page, json_t *value);
/* Adds the attempts in a batch's folder, with the verdicts that it gave them. */
int page_add_batch(struct page *page, const char *dir, struct error *err);
/* Ends it, and writes it to a private file, or with "-" to stdout. */
int page_write(struct page *page, const char *path, struct error *err);

/* All of the above, for the results.jsonl in `dir`. */
int page_write_batch(const char *dir, const char *path, struct error *err);
