#include "proto/memfd_value.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/io.h"
#include "proto/bounds.h"
#include "proto/pack.h"

int memfd_value_write(json_t *value, struct error *err)
{
	autobuf struct buf packed = { 0 };

	try(pack_value(value, &packed, err));
	autoclose int fd = memfd_create("value", MFD_CLOEXEC);
	if (fd < 0 || write_all(fd, packed.data, packed.len) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return fail(err, -errno, "cannot make a file in memory: %m");
	return steal_fd(fd);
}

int memfd_value_read(int fd, json_t **value, struct error *err)
{
	autobuf struct buf packed = { 0 };
	autoclose int owned = fd;

	if (read_all(owned, MESSAGE_MAX, &packed) < 0)
		return fail(err, -errno, "cannot read it: %m");
	return unpack_value(packed.data, packed.len, value, err);
}
