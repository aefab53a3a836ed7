#!/usr/bin/env bash
# Builds EZAF for a GitHub job, unless it is installed, and checks that a jail starts.
set -euo pipefail
top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../..")

if ! command -v ezaf >/dev/null; then
	"$top/deploy/quickstart" --build-only
	PATH=$top/build/release:$PATH
	echo "$top/build/release" >>"$GITHUB_PATH"
	# Ubuntu 24.04 gives user namespaces only to programs with a profile that asks for them.
	if grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns; then
		sudo -n apparmor_parser --replace <<-END
			abi <abi/4.0>,
			profile ezaf-action "$top/build/release/ezaf{,-lab,-supervisor,-tool-runner}" flags=(unconfined) {
			  userns,
			}
		END
	fi
fi
exec ezaf doctor
