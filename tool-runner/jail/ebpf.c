#include "tool-runner/jail/ebpf.h"

#include <bpf/bpf.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lsm.skel.h"
#include "net.skel.h"

/* A flood refills the ring as fast as it is read. This is more than the ring holds. */
#define DRAIN_MAX 4096

static const struct {
	enum layer layer;
	const char *name;
} hooks[HOOK_COUNT] = {
	[HOOK_CONNECT] = { LAYER_EBPF_NET, "connect" },
	[HOOK_SEND] = { LAYER_EBPF_NET, "sendmsg" },
	[HOOK_SOCKET] = { LAYER_EBPF_NET, "socket" },
	[HOOK_SYSCTL] = { LAYER_EBPF_NET, "sysctl" },
	[HOOK_MOUNT] = { LAYER_EBPF_LSM, "mount" },
	[HOOK_BPF] = { LAYER_EBPF_LSM, "bpf" },
	[HOOK_USERNS] = { LAYER_EBPF_LSM, "userns_create" },
	[HOOK_MODULE] = { LAYER_EBPF_LSM, "request_module" },
	[HOOK_KEYRING] = { LAYER_EBPF_LSM, "keyctl" },
};

enum layer ebpf_event_layer(const struct bpf_event *event)
{
	return hooks[event->hook % HOOK_COUNT].layer;
}

const char *ebpf_event_name(const struct bpf_event *event)
{
	return hooks[event->hook % HOOK_COUNT].name;
}

static bool holds(unsigned capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective >> capability % 32 & 1;
}

bool ebpf_permitted(struct layer_state layers[static LAYER_COUNT])
{
	if (holds(CAP_NET_ADMIN) && (holds(CAP_BPF) || holds(CAP_SYS_ADMIN)))
		return true;
	for (enum layer i = LAYER_EBPF_NET; i <= LAYER_EBPF_LSM; i++)
		layer_off(&layers[i], "Run EZAF as root, or give the runner those capabilities",
			  "loading eBPF programs needs CAP_BPF and CAP_NET_ADMIN");
	return false;
}

static int on_sample(void *context, void *data, size_t size)
{
	struct ebpf *ebpf = context;

	if (size == sizeof(struct bpf_event))
		ebpf->on_event(ebpf->context, data);
	return ++ebpf->drained < DRAIN_MAX ? 0 : -EINTR;
}

static int attach(struct ebpf *ebpf, struct bpf_object *object, struct bpf_map *events, int cgroup)
{
	struct bpf_program *program;

	if (ebpf->ring)
		try(ring_buffer__add(ebpf->ring, bpf_map__fd(events), on_sample, ebpf));
	else if (!(ebpf->ring = ring_buffer__new(bpf_map__fd(events), on_sample, ebpf, NULL)))
		return -errno;
	/* Not as links: those would be detached if this process died before the jail. */
	for (program = NULL; (program = bpf_object__next_program(object, program));)
		try(bpf_prog_attach(bpf_program__fd(program), cgroup,
				    bpf_program__expected_attach_type(program), BPF_F_ALLOW_MULTI));
	return 0;
}

void ebpf_attach_net(struct ebpf *ebpf, int cgroup, struct layer_state *layer)
{
	libbpf_set_print(NULL);
	ebpf->net = net_bpf__open_and_load();

	int r = ebpf->net ? attach(ebpf, ebpf->net->obj, ebpf->net->maps.events, cgroup) : -errno;
	layer->active = r == 0 && ebpf->net;
	if (!layer->active)
		layer_off(layer, "Use a kernel with CONFIG_CGROUP_BPF, and run outside a container",
			  "the kernel refused its programs (%s)", strerror(-r));
}

/* Loading the real programs takes libbpf through all of the kernel's BTF. This fails sooner. */
static bool lsm_programs_refused(void)
{
	const struct bpf_insn exit_only[] = { { .code = BPF_JMP | BPF_EXIT } };
	struct bpf_prog_load_opts options = {
		.sz = sizeof options,
		.expected_attach_type = BPF_LSM_CGROUP,
		.attach_btf_id = 1,
	};
	autoclose int fd = bpf_prog_load(BPF_PROG_TYPE_LSM, NULL, "GPL", exit_only, 1, &options);

	return fd < 0 && errno == EPERM;
}

void ebpf_attach_lsm(struct ebpf *ebpf, int cgroup, struct layer_state *layer)
{
	if (!holds(CAP_PERFMON) && !holds(CAP_SYS_ADMIN)) {
		layer_off(layer, "Run EZAF as root, or give the runner that capability",
			  "its programs also need CAP_PERFMON");
		return;
	}
	libbpf_set_print(NULL);
	ebpf->lsm = lsm_programs_refused() ? NULL : lsm_bpf__open_and_load();

	int r = ebpf->lsm ? attach(ebpf, ebpf->lsm->obj, ebpf->lsm->maps.events, cgroup) : -errno;
	layer->active = r == 0 && ebpf->lsm;
	if (!layer->active)
		layer_off(
			layer,
			"Boot Linux 6.1 or later with CONFIG_BPF_LSM and BTF, and with bpf in its lsm= "
			"option",
			"the kernel refused its programs (%s)", strerror(-r));
}

int ebpf_fd(const struct ebpf *ebpf)
{
	return ebpf->ring ? ring_buffer__epoll_fd(ebpf->ring) : -1;
}

void ebpf_drain(struct ebpf *ebpf)
{
	ebpf->drained = 0;
	if (ebpf->ring)
		ring_buffer__consume(ebpf->ring);
}

uint64_t ebpf_take_dropped(struct ebpf *ebpf, enum layer layer)
{
	const __u64 *counter = NULL;

	if (layer == LAYER_EBPF_NET && ebpf->net)
		counter = &ebpf->net->bss->dropped;
	if (layer == LAYER_EBPF_LSM && ebpf->lsm)
		counter = &ebpf->lsm->bss->dropped;
	if (!counter)
		return 0;

	uint64_t total = __atomic_load_n(counter, __ATOMIC_RELAXED);
	return total - steal_as(ebpf->dropped_seen[layer == LAYER_EBPF_LSM], total);
}
