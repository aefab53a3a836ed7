#pragma once

#include "common/buf.h"

/*
 * Appends what an index says of each path, without the stamps, so that two can be compared.
 * `config` is as for git_parse_index(). False if it cannot be read.
 */
bool git_list_index(int fd, int config, struct buf *out);
