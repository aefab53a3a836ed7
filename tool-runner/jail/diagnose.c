#include "tool-runner/jail/diagnose.h"

#include <fcntl.h>

#include "common/io.h"

/* The first whose file has that text is the cause. */
static const struct {
	const char *file, *text, *advice;
} causes[] = {
	{ "/proc/sys/user/max_user_namespaces", "\n0\n",
	  "User namespaces are switched off. Run: sudo sysctl -w user.max_user_namespaces=16384" },
	{ "/proc/sys/kernel/unprivileged_userns_clone", "\n0\n",
	  "User namespaces are for root only. Run: sudo sysctl -w "
	  "kernel.unprivileged_userns_clone=1" },
	{ "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "\n1\n",
	  "AppArmor restricts user namespaces, as on Ubuntu 24.04. Allow them for EZAF alone: "
	  "echo 'abi <abi/4.0>, profile ezaf \"PROGRAMS\" flags=(unconfined) { userns, }' | sudo tee "
	  "/etc/apparmor.d/ezaf && sudo apparmor_parser -r /etc/apparmor.d/ezaf" },
	{ "/proc/self/status", "\nSeccomp:\t2\n",
	  "A seccomp filter forbids user namespaces here, as in a container or in another jail. With "
	  "Docker, add: --user 1000 --security-opt seccomp=unconfined --security-opt "
	  "apparmor=unconfined --security-opt systempaths=unconfined" },
};

static const char *find_advice(void)
{
	FOR_EACH(cause, causes) {
		char text[4 * KiB] = "\n";

		if (read_short(AT_FDCWD, cause->file, text + 1, sizeof text - 1) > 0 &&
		    strstr(text, cause->text))
			return cause->advice;
	}
	return NULL;
}

void diagnose_namespaces(int code, struct error *err)
{
	struct error cause = *err;
	const char *advice = code == -EPERM || code == -EACCES || code == -ENOSPC || code == -ENOSYS
				     ? find_advice()
				     : NULL;

	if (!advice && code == -ENOSYS)
		advice = "EZAF needs Linux 5.12 or later";
	if (!advice)
		return;

	autofree char *programs = sibling_program("ezaf{,-lab,-tool-runner}");
	const char *slot = strstr(advice, "PROGRAMS") ?: advice + strlen(advice);
	error_set(err, "%s. %.*s%s%s", cause.text, (int)(slot - advice), advice,
		  *slot ? programs : "", *slot ? slot + strlen("PROGRAMS") : "");
}
