/*
 * Linked only into sanitized programs. LeakSanitizer needs ptrace and /proc at exit, which their
 * filters forbid and are not loosened for; leaks are checked in the unit tests instead.
 */
const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
	/* A hostile length in msgpack must fail its allocation, as it would without ASan. */
	return "detect_leaks=0:allocator_may_return_null=1";
}
