/*
 * Linked into a copy of each program, this makes one allocation fail, its libraries' included.
 * The programs get no environment, and init cannot load a library, so a test writes its orders
 * into the copy's file.
 *
 * Most allocations repeat an earlier one. So only the first from each place is counted, where a
 * place is a caller and a depth of the stack.
 */
#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A static link takes --wrap. In a dynamic one, the program's own symbol comes before libc's. */
#ifdef WRAPPED
#define REPLACE(name) __wrap_##name
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *old, size_t size);
#else
#define REPLACE(name) name
#endif

#define PLACES_MAX 65536

struct passwd *__wrap_getpwuid(uid_t uid), *__real_getpwuid(uid_t uid);
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static volatile struct {
	char mark[16];
	int32_t forks;   /* between the program's start and the process that is meant */
	int32_t nth;     /* counted from that process's start */
	int32_t lasting; /* all later ones fail too */
} orders = { "SCARCE-ORDERS-IN", -1 };

static bool is_new(uintptr_t place)
{
	static uintptr_t seen[PLACES_MAX];
	size_t at = place % (PLACES_MAX - 1);

	while (seen[at] && seen[at] != place)
		at = (at + 1) % PLACES_MAX;

	bool fresh = !seen[at];
	seen[at] = place;
	return fresh;
}

static bool fails(void *caller, void *frame)
{
	static int32_t forks = -1, count;
	static pid_t self;

	if (self != getpid()) {
		self = getpid();
		forks++;
		count = 0;
	}
	if (forks != orders.forks)
		return false;
	if (!(orders.lasting && count == orders.nth) &&
	    !(is_new((uintptr_t)caller * 31 ^ (uintptr_t)frame << 24) && ++count == orders.nth))
		return false;
	errno = ENOMEM;
	return true;
}

#define FAILS fails(__builtin_return_address(0), __builtin_frame_address(0))

void *REPLACE(malloc)(size_t size)
{
	return FAILS ? NULL : __libc_malloc(size);
}

void *REPLACE(calloc)(size_t count, size_t size)
{
	return FAILS ? NULL : __libc_calloc(count, size);
}

void *REPLACE(realloc)(void *old, size_t size)
{
	return FAILS ? NULL : __libc_realloc(old, size);
}

static volatile sig_atomic_t in_name_service;

/* Short of memory, glibc may abort or crash in here, which no caller can prevent. */
struct passwd *__wrap_getpwuid(uid_t uid)
{
	in_name_service = true;
	struct passwd *account = __real_getpwuid(uid);
	in_name_service = false;
	return account;
}

static void on_crash(int signal)
{
	const char *line = in_name_service ? "ezaf: glibc's name service failed\n" : "CRASHED\n";

	_exit(write(STDERR_FILENO, line, strlen(line)) < 0 ? 1 : 125);
}

/* The others would only say that this process died, as they do when it ends in good order. */
__attribute__((constructor)) static void report_crashes(void)
{
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_crash }, NULL);
	sigaction(SIGABRT, &(struct sigaction){ .sa_handler = on_crash }, NULL);
}
