/*
 * ezaf-supervisor is the operator's side of a service: it makes identities, and starts and restarts
 * the router and the handlers. It has the operator's authority, and reads no vendor's key.
 */
#include "cli/config/handover.h"
#include "cli/supervisor/commands.h"

int main(int argc, char **argv)
{
	static const struct handed_command commands[] = {
		{ "up", up_main }, { "keygen", keygen_main }, { "status", status_main }, { 0 }
	};

	handover_main(argc, argv, "Runs and shows the services, or makes identities.", commands);
}
