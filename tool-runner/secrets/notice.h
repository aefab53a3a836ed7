/* What a jail's init and its finder tell each other. hider.h has the design. */
#pragma once

#include "proto/bounds.h"
#include "proto/schema.h"

/* The hider and the finder count towards the jail's RLIMIT_NPROC. */
#define HIDER_PROCESSES 2

/* From init, which is treated as hostile. */
struct notice {
	enum {
		NOTICE_BEGIN, /* a request is about to start. It waits for the findings */
		NOTICE_END,
	} kind;
	char id[EFFECT_ID_MAX + 1];
	char writes[8 * KiB]; /* the parts of the request that may name a file which it makes */
};

/*
 * From the finder, at its start and for each NOTICE_BEGIN: a byte, with a memfd of these if there
 * is anything new. They are fields of `opened`.
 */
/* clang-format off */
#define FINDINGS(F) \
	F(STRINGS, hidden) \
	F(LIST, inspect)      /* at the start: the files to search for the vendor's key */ \
	F(LIST, found)        /* fingerprints of the hidden files' values */ \
	F(BOOL, found_partly) /* there were too many of those */ \
	F(STRINGS, unmatched) /* at the start: the --hide patterns that match nothing */
/* clang-format on */
SCHEMA(findings, FINDINGS);
