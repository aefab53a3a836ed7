#include "tool-runner/jail/git_query.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/io.h"

/* `second` may be negative. Any value of any member of the answer is safe to use. */
static int ask(const struct git_parser *parser, const struct git_query *query, int first,
	       int second, struct git_answer *answer, struct error *err)
{
	int r = send_with_fds(parser->socket, query, sizeof *query, (int[]){ first, second },
			      second < 0 ? 1 : 2);

	if (r == 0)
		r = receive_with_fds(parser->socket, answer, sizeof *answer, NULL, 0);
	if (r < 0)
		return fail(err, -EIO,
			    "the parser of git's files %s. Check the repository with `git fsck`",
			    r == -EAGAIN ? "did not answer in time" : "died");
	answer->path[sizeof answer->path - 1] = '\0';
	return 0;
}

static int start_unless_running(struct git_parser *parser, struct error *err)
{
	if (parser->pid)
		return 0;
	try(git_parser_open(parser, err));
	return git_parser_start(parser, err);
}

/*
 * A pointer decides what is mounted. The parser of the workspace's .git may name any folder, but so
 * may that file. Whether the folder names the workspace in return is asked of the other parser,
 * which has seen nothing of the workspace.
 */
static int ask_pointer(void *context, int fd, enum git_pointer pointer, char **text,
		       struct error *err)
{
	struct git_parsers *parsers = context;
	struct git_parser *parser =
		pointer == GIT_POINTER_TO_REPOSITORY ? &parsers->pointer : &parsers->repository;
	struct git_answer answer = { 0 };

	try(start_unless_running(parser, err));
	/* So that it is ready by the time that the first has answered. */
	try(start_unless_running(&parsers->repository, err));
	try(ask(parser, &(struct git_query){ GIT_QUERY_POINTER, pointer }, fd, -1, &answer, err));
	*text = answer.found ? xstrdup(answer.path) : NULL;
	return 0;
}

int git_query_locate(struct git_parsers *parsers, const char *workspace, char **git_dir,
		     char **common, struct error *err)
{
	*parsers = (struct git_parsers){ GIT_PARSER_NONE, GIT_PARSER_NONE };

	int r = git_locate_with(&(struct git_pointer_parser){ ask_pointer, parsers }, workspace,
				git_dir, common, err);
	closep(&parsers->pointer.socket);
	return r;
}

/* The copy is never parsed here. Only the jail sees it, and its writer had the original. */
int git_query_config(const struct git_parser *parser, const char *common, struct buf *clean,
		     struct error *err)
{
	autoclose int config = open_regular(common, "config");
	struct git_answer answer = { 0 };

	if (config < 0)
		return 0;

	autoclose int copy = memfd_create("config", MFD_CLOEXEC);
	if (copy < 0)
		return fail(err, -errno, "cannot make a file in memory: %m");
	try(ask(parser, &(struct git_query){ GIT_QUERY_CONFIG }, config, copy, &answer, err));
	if (answer.error == EFBIG)
		return fail(
			err, -EFBIG,
			"%s/config is larger than %zu MiB, so the credentials in it cannot be hidden. Shorten it",
			common, GIT_CONFIG_MAX / MiB);
	if (answer.error)
		return fail(err, -EIO, "cannot hide the credentials in %s/config: %s", common,
			    strerror(answer.error));
	if (!answer.found)
		return 0;
	if (lseek(copy, 0, SEEK_SET) < 0 || read_all(copy, GIT_CONFIG_MAX, clean) < 0)
		return fail(err, -errno, "cannot read the copy of %s/config: %m", common);
	return 1;
}
