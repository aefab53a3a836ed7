"""A host beyond the jail's loopback, in a network namespace of the test's own."""

# Reserved for documentation. They exist only in the test's own network namespace.
FAR4, FAR6 = "192.0.2.1", "2001:db8::1"
LISTENER = f"""
import socket, subprocess, sys
for command in ("link set lo up", "addr add {FAR4} dev lo", "addr add {FAR6} dev lo nodad"):
    subprocess.run(["ip", *command.split()], check=True)
server = socket.create_server(("::", 4242), family=socket.AF_INET6, dualstack_ipv6=True)
sys.exit(subprocess.run(sys.argv[1:]).returncode)
"""


def beside_a_listener(host, *argv):
    """Runs a command in a new network, in which FAR4 and FAR6 have port 4242 open."""
    unshare = ["unshare", "-n" if host.is_root else "-rn"]
    return host.call(
        *unshare, "python3", "-c", LISTENER, *argv, env={"PATH": host.env["PATH"] + ":/usr/sbin"}
    )
