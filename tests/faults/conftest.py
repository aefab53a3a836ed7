import pytest

from support.faults import Rig


@pytest.fixture
def rig_on():
    """Makes a rig on a host, and takes it down afterwards."""
    rigs = []

    def make(host):
        rigs.append(Rig(host))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.close()
