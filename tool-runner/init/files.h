/* Reading and replacing regular files, for the file effects. */
#pragma once

#include <sys/stat.h>

#include "common/fail.h"
#include "common/value.h"

/* Refuses anything but a regular file: a FIFO or a device could block init for ever. */
int file_open_regular(const char *path, struct stat *info, struct error *err);
/* Replaces or makes a file, whole or not at all. It keeps its mode, and a link stays a link. */
int file_replace(const char *path, const char *data, size_t len, struct error *err);
/* BLAKE2b-256 of the contents, in hex, or NULL. */
json_t *file_hash(int dir, const char *name);
