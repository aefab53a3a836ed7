"""The jail reaches its own Unix sockets, and none that the host binds in a folder that both see."""

import ctypes
import select
import socket

import pytest

LANDLOCK_CREATE_RULESET, VERSION = 444, 1
# Prints whether a stream, and then a datagram, got through.
CLIENT = """import socket, sys
def attempt(call, *arguments):
    try:
        call(*arguments)
        print("reached")
    except OSError as error:
        print(error.strerror)
attempt(socket.socket(socket.AF_UNIX).connect, sys.argv[1] + "/stream")
sender = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
attempt(sender.sendmsg, [b"x"], [], 0, sys.argv[1] + "/datagram")
"""
SERVER = """import socket, sys, time
stream = socket.create_server(sys.argv[1] + "/stream", family=socket.AF_UNIX)
datagram = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
datagram.bind(sys.argv[1] + "/datagram")
time.sleep(60)
"""


@pytest.mark.parametrize("flag", [None, "--ro", "--rw"])
def test_a_socket_that_the_host_binds_later_is_refused(host, flag):
    if ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, None, 0, VERSION) < 9:
        pytest.skip("Landlock knows of Unix sockets from Linux 7.1")
    folder = host.mkdir(host.root / "shared") if flag else host.ws
    host.write("client.py", CLIENT)
    effects = host.effects(*([flag, folder] if flag else []))
    effects.sh("true")

    with (
        socket.create_server(str(folder / "stream"), family=socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
    ):
        datagram.bind(str(folder / "datagram"))
        for name in ("stream", "datagram"):
            host.own(folder / name).chmod(0o777)

        assert effects.sh(f"python3 client.py {folder}")["output"] == "Permission denied\n" * 2
        assert select.select([stream, datagram], [], [], 0)[0] == []
        assert host.outside(f"python3 client.py {folder}") == "reached\n" * 2


@pytest.mark.parametrize("folder", [".", "/tmp"])
def test_the_jails_own_sockets_work_from_one_command_to_the_next(host, folder):
    host.write("client.py", CLIENT)
    host.write("server.py", SERVER)
    effects = host.effects()

    effects.sh(
        f"python3 server.py {folder} >&- 2>&- & until [ -S {folder}/datagram ]; do sleep 0.01; done"
    )

    assert effects.sh(f"python3 client.py {folder}")["output"] == "reached\n" * 2
