import numpy as np
import pytest

from tests.support.data import shop


@pytest.fixture(scope="session")
def dense(server):
    """Three numbers, and the classes 0 and 1."""
    return server.train(shop() | {"device": shop(seed=1)["price"]})


@pytest.fixture(scope="session")
def named(server):
    """Two numbers and a category, and classes that are text."""
    return server.train(shop() | {"click": np.where(shop()["click"], "点击", "no")}, positive="点击")
