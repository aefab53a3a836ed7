/*
 * Seccomp filters as data. A program lists its filters in a file of their own, which the build
 * links with filter-gen.c and runs. The shipped binaries hold only the compiled result, so they
 * neither load libseccomp nor spend milliseconds in it at each start.
 */
#pragma once

#include <errno.h>
#include <seccomp.h>

struct filter_rule {
	const char *syscalls; /* names between spaces; those that the target lacks are skipped */
	uint32_t action;
	struct scmp_arg_cmp when[2];
};

#define ALLOW SCMP_ACT_ALLOW
/* clang-format off */
#define ARG_IS(index, value) { (index), SCMP_CMP_EQ, (value), 0 }
#define ARG_MASKED(index, mask, value) { (index), SCMP_CMP_MASKED_EQ, (mask), (value) }
/* clang-format on */

struct filter {
	const char *name; /* of the struct sock_fprog to define */
	uint32_t otherwise;
	const struct filter_rule *rules[4]; /* each list ends with an empty rule */
};

/* Defined by each program, and ended by an empty filter. */
extern const struct filter filters[];

/* Compute, allocate, wait and use descriptors that are already open. Nothing that names a thing. */
extern const struct filter_rule rules_event_loop[];
/* Opening a file fails and is not fatal: the C library tries it for locales and tunables. */
extern const struct filter_rule rules_no_files[];
