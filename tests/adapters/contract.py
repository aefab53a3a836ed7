"""Inspect's own checks of a sandbox, and a few more. test_python.py runs them in build/inspect."""

import anyio
import pytest
from inspect_ai.util import SandboxTimeoutError, SandboxUnavailableError
from inspect_ai.util import SandboxUserUnsupportedError as NoSuchUser
from inspect_ai.util._sandbox.limits import override_max_exec_output_size
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

from ezaf.inspect import EzafSandbox

pytestmark = pytest.mark.anyio

NEED_A_SECOND_USER = ["test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def sandbox_env(request):
    if request.node.originalname in NEED_A_SECOND_USER:
        request.applymarker(pytest.mark.xfail(strict=True, raises=(AssertionError, NoSuchUser)))
    sandbox = EzafSandbox()
    yield sandbox
    await sandbox.close()
    assert not sandbox.workspace.exists()


async def test_a_cancelled_command_is_killed(sandbox_env):
    async def sleeps():
        return (await sandbox_env.exec(["pgrep", "-x", "sleep"])).success

    async with anyio.create_task_group() as group:
        group.start_soon(sandbox_env.exec, ["sleep", "1000"])
        while not await sleeps():
            pass
        group.cancel_scope.cancel()
    with anyio.fail_after(30):
        while await sleeps():
            pass


async def test_long_output_keeps_its_end(sandbox_env):
    with override_max_exec_output_size(7):
        assert (await sandbox_env.exec(["seq", "100000"])).stdout == "100000\n"


async def test_a_timeout_has_the_output_so_far(sandbox_env):
    with pytest.raises(SandboxTimeoutError) as caught:
        await sandbox_env.exec(["sh", "-c", "echo begun; sleep 1000"], timeout=3)
    assert caught.value.truncated_output == "begun\n"


async def test_a_missing_program_or_an_exit_of_126_is_a_result(sandbox_env):
    assert (await sandbox_env.exec(["no-such-program"])).returncode == 127
    assert (await sandbox_env.exec(["sh", "-c", "exit 126"])).returncode == 126


async def test_the_system_is_not_writable(sandbox_env):
    with pytest.raises(PermissionError):
        await sandbox_env.write_file("/usr/made", "x")


async def test_a_dead_jail_is_unavailable(sandbox_env):
    assert (await sandbox_env.exec(["true"])).success
    sandbox_env._run._process.kill()
    with pytest.raises(SandboxUnavailableError):
        await sandbox_env.exec(["true"])
