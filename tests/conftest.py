import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import systems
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


@pytest.fixture(scope="session")
def postgresql():
    with systems.PostgreSQL() as running:
        yield running


@pytest.fixture(scope="session")
def s3():
    with systems.S3() as running, pytest.MonkeyPatch.context() as patch:
        for name, value in running.variables.items():
            patch.setenv(name, value)
        yield running


@pytest.fixture(scope="session")
def shared(postgresql, s3):
    """Makes the settings of a new database and a new place in the bucket."""
    return lambda: {"database_url": postgresql.new_database(), "storage_url": s3.new_folder()}
