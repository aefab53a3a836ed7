/* An HTTP proxy on the jail's loopback. Each connection is a jail.listen and a net.connect. */
#pragma once

#include "cli/confined/relay/relay.h"

/* `ezaf` is told when each of these has taken effect. */
void proxy_open(struct relay *relay);
void proxy_close(struct relay *relay);
