/* Runs at build time: prints the filters it is linked with as C. See filter.h. */
#include <err.h>
#include <linux/filter.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/filter.h"

#define SYSCALL_NUMBERS 1024

static void add_rule(scmp_filter_ctx context, const struct filter_rule *rule)
{
	unsigned conditions = rule->when[1].op ? 2 : rule->when[0].op ? 1 : 0;
	char *names = strdup(rule->syscalls), *rest = names;

	for (const char *name; (name = strsep(&rest, " "));) {
		int number = seccomp_syscall_resolve_name(name);

		/* Unknown here, so it meets the filter's default, which never allows. */
		if (number < 0)
			continue;
		int r = seccomp_rule_add_array(context, rule->action, number, conditions,
					       rule->when);
		if (r < 0)
			errx(1, "cannot add a rule for %s: %s", name, strerror(-r));
	}
	free(names);
}

static void print_filter(const struct filter *filter)
{
	scmp_filter_ctx context = seccomp_init(filter->otherwise);
	FILE *compiled = tmpfile();
	struct sock_filter op;
	unsigned count = 0;

	if (!context || !compiled ||
	    seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0 ||
	    seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, 2) < 0)
		errx(1, "cannot start %s", filter->name);
	for (size_t i = 0; i < sizeof filter->rules / sizeof filter->rules[0]; i++)
		for (const struct filter_rule *rule = filter->rules[i]; rule && rule->syscalls;
		     rule++)
			add_rule(context, rule);
	if (seccomp_export_bpf(context, fileno(compiled)) < 0 || fseek(compiled, 0, SEEK_SET) < 0)
		errx(1, "cannot compile %s", filter->name);

	printf("static struct sock_filter %s_ops[] = {\n", filter->name);
	for (; fread(&op, sizeof op, 1, compiled) == 1; count++)
		printf("\t{ %#x, %u, %u, %#x },\n", op.code, op.jt, op.jf, op.k);
	printf("};\nconst struct sock_fprog %s = { %u, %s_ops };\n", filter->name, count,
	       filter->name);
	fclose(compiled);
	seccomp_release(context);
}

static void print_names(void)
{
	printf("const char *const syscall_names[%d] = {\n", SYSCALL_NUMBERS);
	for (int number = 0; number < SYSCALL_NUMBERS; number++) {
		char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);

		if (name)
			printf("\t[%d] = \"%s\",\n", number, name);
		free(name);
	}
	printf("};\n");
}

int main(int argc, char **argv)
{
	/* Describe the kernel that will run the filter, not whichever one builds it. */
	if (seccomp_api_set(6) < 0)
		errx(1, "libseccomp 2.5 or later is needed");
	printf("#include <linux/filter.h>\n");
	for (const struct filter *filter = filters; filter->name; filter++)
		print_filter(filter);
	if (argc > 1 && strcmp(argv[1], "--names") == 0)
		print_names();
	return fflush(stdout) == 0 ? 0 : 1;
}
