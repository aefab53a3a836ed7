/* What every fuzzer includes. Whatever looks random here is a function of the input alone. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* Each target defines it. A NUL follows the input. */
void fuzz(const char *data, size_t len);

#define check(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))
void broken(const char *file, int line, const char *condition) __attribute__((noreturn));
/* Whether `r` is a failure. One must say why, so `err` starts empty, and is left so. */
bool refused(ssize_t r, struct error *err);

/* Starts the numbers that libsodium draws from their beginning. */
void random_restart(void);

/* Deals bytes out in pieces, each in an allocation of its own so that ASan sees its ends. */
struct pieces {
	const char *rest;
	size_t left;
	bool whole; /* as one piece */
	char *data;
	size_t len;
};
#define autopieces __attribute__((cleanup(pieces_deinit)))
bool pieces_next(struct pieces *pieces);
void pieces_deinit(struct pieces *pieces);

/* Each line of `data`, as a string. */
json_t *lines_of(const char *data, size_t len);
/* Each line that is JSON, parsed. In its strings, U+0080 to U+00BF stand for single bytes. */
json_t *values_of(const char *data, size_t len);
/* Whether `value` can be written as JSON as it is. */
bool is_json(json_t *value);

/* A private folder that lasts as long as the process, and is its HOME. */
const char *fuzz_folder(void);
/* Replaces a file in it, and returns its path. */
char *fuzz_file(const char *name, const void *data, size_t len);

/* Gives the mutator the words of a dictionary. */
void mutate_learn(const char *path);
