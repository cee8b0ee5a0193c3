import pytest

from graphgate.steps.probes.explain import shrink


@pytest.fixture
def no_shrinking(monkeypatch):
    """Skip shrinking, which takes all the time that it is given on a fault that needs a crowd."""
    monkeypatch.setattr(shrink, "_SECONDS", 0)
