/*
 * The process that parses git's files for a warden and for the jail that it builds. Generated code
 * may have written those files, and both of them hold capabilities. So they only open a file, and
 * send it with a query to a parser that has no capability and can open nothing itself.
 *
 * A file may take its parser over, so jail/git_query.c trusts no answer.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "common/fail.h"

/* Each comment gives the descriptors that come with it. */
struct git_query {
	enum git_query_kind {
		GIT_QUERY_POINTER, /* the file */
		GIT_QUERY_CONFIG,  /* the config; a file for a copy without its credentials */
	} kind;
	uint32_t pointer; /* an enum git_pointer */
};

struct git_answer {
	int32_t error;  /* an errno from reading or writing, or 0 */
	uint32_t found; /* `path`, or credentials and so a copy */
	char path[PATH_MAX];
};

struct git_parser {
	pid_t pid;           /* 0 until it has started */
	int socket, its_end; /* the first is for queries. It exits when that is closed */
};
#define GIT_PARSER_NONE ((struct git_parser){ 0, -1, -1 })

/* Makes its sockets, so that queries can be sent before it has started. */
int git_parser_open(struct git_parser *parser, struct error *err);
int git_parser_start(struct git_parser *parser, struct error *err);
/* Closes its sockets, kills it, and waits. */
void git_parser_stop(struct git_parser *parser);
/* Leaves a parser the descriptors that it is sent. */
int git_parser_confine(struct error *err);
