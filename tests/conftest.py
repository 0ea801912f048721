import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.server import Server

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_home(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("CLICKODDS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CLICKODDS_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One service for the tests that need no other settings. They never train `default` on it."""
    with Server(tmp_path_factory.mktemp("service")) as running:
        yield running
