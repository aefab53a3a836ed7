#include "cli/base/exit_code.h"

#include "cli/base/signals.h"
#include "proto/effect.h"
#include "proto/message.h"

int exit_code_of_result(json_t *result)
{
	struct result_message said = result_message_read(result);

	if (streq(said.status, "ok"))
		return (int)(count_or(shell_value_read(said.value).exit_code, EXIT_OWN_FAILURE) &
			     0xff);
	return streq(said.status, "timeout")  ? EXIT_TIMEOUT
	       : streq(said.status, "denied") ? EXIT_DENIED
					      : EXIT_OWN_FAILURE;
}

int exit_code_after_output(int code)
{
	struct error err;

	if (check_stdout(&err) == 0)
		return code;
	log_line("%s", err.text);
	return code ?: EXIT_FAILED;
}
