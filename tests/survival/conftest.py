import sys

import pytest
from rig import Driver, Scene


@pytest.fixture(scope="session")
def driver():
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    driver = Driver()
    yield driver
    driver.close()


@pytest.fixture
def scene(home):
    return Scene(home)
