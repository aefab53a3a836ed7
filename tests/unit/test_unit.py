"""Runs the cmocka program that each C file here becomes."""

import subprocess

import pytest

from support.host import BUILDS, TOP


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("unit", [path.stem for path in sorted(TOP.glob("tests/unit/*.c"))])
def test_unit(build, unit):
    program = TOP / "build" / build / "tests" / f"test-{unit}"
    done = subprocess.run([program], cwd=TOP, capture_output=True, text=True)

    assert done.returncode == 0 and "[       OK ]" in done.stdout, done.stdout + done.stderr
