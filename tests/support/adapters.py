"""The environments that tests/adapters/install made."""

import os

from support.host import TOP, missing


def python_with(name):
    if not (TOP / "build" / name / "installed").exists():
        missing(f"{name} is not installed: run tests/adapters/install")
    return TOP / "build" / name / "bin/python"


def offline(name):
    """The words that run its Python in a network namespace of its own."""
    mapping = ["--map-current-user"] if os.geteuid() else []
    return ["unshare", *mapping, "--net", python_with(name)]
