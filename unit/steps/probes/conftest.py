import pytest

from graphgate.steps.probes.traffic import shrink


@pytest.fixture
def brief_shrinking(monkeypatch):
    """A fault that needs a crowd of requests takes all the time that shrinking is given."""
    monkeypatch.setattr(shrink, "_SECONDS", 2)
