#include "tool-runner/git_parser.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/git.h"
#include "common/io.h"

#define ANSWER_SECONDS_MAX 60

extern const struct sock_fprog git_parser_filter;

struct exchange {
	struct git_query query;
	int fds[2];
	struct git_answer answer;
};

static void answer_pointer(struct exchange *exchange)
{
	struct git_answer *answer = &exchange->answer;
	autofree char *text = git_parse_pointer(exchange->fds[0], exchange->query.pointer);

	answer->found = text && strlen(text) < sizeof answer->path;
	if (answer->found)
		memcpy(answer->path, text, strlen(text));
}

static void answer_config(struct exchange *exchange)
{
	struct git_answer *answer = &exchange->answer;
	autobuf struct buf config = { 0 }, clean = { 0 };

	answer->error = -read_all(exchange->fds[0], GIT_CONFIG_MAX, &config);
	answer->found = !answer->error && git_config_without_secrets(buf_str(&config), &clean);
	if (answer->found)
		answer->error = -write_all(exchange->fds[1], clean.data, clean.len);
}

static void serve(int socket)
{
	static void (*const handlers[])(struct exchange *) = {
		[GIT_QUERY_POINTER] = answer_pointer,
		[GIT_QUERY_CONFIG] = answer_config,
	};
	struct exchange exchange;

	while (receive_with_fds(socket, &exchange.query, sizeof exchange.query, exchange.fds, 2) ==
	       0) {
		memset(&exchange.answer, 0, sizeof exchange.answer);
		handlers[exchange.query.kind](&exchange);
		FOR_EACH(fd, exchange.fds)
			closep(fd);
		send_with_fds(socket, &exchange.answer, sizeof exchange.answer, NULL, 0);
	}
}

int git_parser_confine(struct error *err)
{
	return confine_completely(&git_parser_filter, err);
}

static void __attribute__((noreturn)) parser_main(int socket)
{
	struct error err;

	prctl(PR_SET_NAME, "ezaf-git-parser");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (dup2(socket, 0) < 0 || close_range(STDERR_FILENO + 1, ~0u, 0) < 0)
		die("cannot arrange the git parser's descriptors: %m");
	if (git_parser_confine(&err) < 0)
		die("%s", err.text);
	/* They may be the user's terminal. */
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	serve(0);
	_exit(0);
}

int git_parser_open(struct git_parser *parser, struct error *err)
{
	const struct timeval limit = { ANSWER_SECONDS_MAX };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "cannot start the parser of git's files: %m");
	*parser = (struct git_parser){ 0, ends[0], ends[1] };
	if (setsockopt(parser->socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) < 0)
		return fail(err, -errno, "cannot start the parser of git's files: %m");
	return 0;
}

int git_parser_start(struct git_parser *parser, struct error *err)
{
	autoclose int its_end = steal_fd(parser->its_end);
	pid_t pid = fork();

	if (pid < 0)
		return fail(err, -errno, "cannot start the parser of git's files: %m");
	if (pid == 0)
		parser_main(its_end);
	parser->pid = pid;
	return 0;
}

void git_parser_stop(struct git_parser *parser)
{
	closep(&parser->socket);
	closep(&parser->its_end);
	if (parser->pid > 0 && kill(parser->pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(parser->pid, NULL, 0));
	parser->pid = 0;
}
