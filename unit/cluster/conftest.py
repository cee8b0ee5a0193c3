"""A real Slurm of two nodes on this machine. Run these tests under ci/on-loopback."""

import psutil
import pytest

from slurm_cluster import Cluster


@pytest.fixture(autouse=True, scope="package")
def only_loopback():
    if any(name != "lo" and up.isup for name, up in psutil.net_if_stats().items()):
        pytest.skip("some parts listen on every interface: run it under ci/on-loopback")


@pytest.fixture(scope="package")
def cluster(only_loopback):
    with Cluster.running() as started:
        yield started


@pytest.fixture
def slurm(cluster, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(cluster.config))
    yield cluster
    cluster.clear()
