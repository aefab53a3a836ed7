/* The lines of a .env file, as shells and the dotenv libraries read them. Nothing is expanded. */
#pragma once

#include "common/buf.h"

struct dotenv {
	const char *rest; /* start with only this, at text that has LF line ends */
	size_t number;    /* of the line, from 1 */
	struct buf line;  /* trimmed. Only the first, if the value has several */
	struct buf name;  /* empty unless the line is NAME=value or export NAME=value */
	struct buf value; /* without its quotes, escapes and comment */
	bool unclosed;    /* it starts a quote that never ends, and so is taken as it stands */
	size_t lines_taken;
};

#define autodotenv __attribute__((cleanup(dotenv_deinit)))

/* Moves to the next line that is not blank. False at the end. */
bool dotenv_next(struct dotenv *dotenv);
void dotenv_deinit(struct dotenv *dotenv);
