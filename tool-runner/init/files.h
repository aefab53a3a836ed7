/* Reading and replacing regular files, for the file effects. */
#pragma once

#include <sys/stat.h>

#include "common/fail.h"
#include "common/value.h"

/* Refuses anything but a regular file: a FIFO or a device could block init for ever. */
int file_open_regular(const char *path, struct stat *info, struct error *err);
/* Whether two looks found the same file with the same contents, by what stat(2) tells. */
bool file_is_unchanged(const struct stat *before, const struct stat *after);
/*
 * Opens a regular file, and keeps every other run's file effects from changing it until the
 * descriptor is closed. With `create`, makes it and its folders if need be.
 */
int file_lock(const char *path, bool create, struct stat *info, struct error *err);
/*
 * Replaces the contents of a file that file_lock() opened, and updates `info`. All else about the
 * file stays. -EAGAIN if a program that takes no lock has changed it meanwhile.
 */
int file_replace_locked(const char *path, int locked, struct stat *info, const char *data,
			size_t len, struct error *err);
/* Both, for contents that do not depend on the old ones. */
int file_replace(const char *path, const char *data, size_t len, struct error *err);
/* BLAKE2b-256 of the contents, in hex, or NULL. */
json_t *file_hash(int dir, const char *name);
