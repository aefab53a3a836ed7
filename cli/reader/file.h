/* The files that `ezaf` opens for the reader, and the one that it saves for it. */
#pragma once

#include "cli/ledger/ledger_view.h"
#include "proto/reader.h"

/* A refusal is kept in `reply`, and is the failure of whatever then reads the file. */
struct given_file {
	int fd;
	struct reader_reply reply;
};

#define autogiven __attribute__((cleanup(file_close)))

/* `name` may be NULL. */
struct given_file file_request(enum reader_request_type type, size_t index, const char *name);
/* The next reply, for a request that has many. */
struct given_file file_receive(void);
void file_close(struct given_file *file);
/* Fails if it was refused. */
int file_check(const struct given_file *file, struct error *err);

/* As ledger_view_open(), from the file's start. */
int file_read_ledger(const struct given_file *file, struct ledger_view *view, struct error *err);
/* Fails unless it has an end and no torn tail, and unless its head is `head`, if one is given. */
int ledger_check_whole(const struct ledger_view *view, const char *head, struct error *err);

/* Has `ezaf` put `document` where the user asked, and frees it. `run` may be NULL. */
int document_save(struct buf *document, const char *run, struct error *err);
