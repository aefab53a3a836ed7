/* Real syscalls, by name, for tests of what a layer or a filter allows. */
#pragma once

/* Makes the attempt in argv[0], prints "ok" or the errno's name, and exits 0 or 1. */
void attempt_and_exit(char **argv) __attribute__((noreturn));
