import collections
import importlib
import random

import pytest
from hypothesis import HealthCheck, settings

from .devices import DEVICES, Host

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the long versions of the tests")
    parser.addoption(
        "--device",
        action="append",
        choices=list(DEVICES),
        help="run the tests that every backend shares on this kind of array; may be repeated",
    )


def pytest_configure(config):
    if any(kind.startswith("emulator") for kind in config.getoption("device") or []):
        importlib.import_module("tests.emulator")  # before anything imports `numba.cuda`


def pytest_generate_tests(metafunc):
    if "api" in metafunc.fixturenames:
        metafunc.parametrize(
            "api", metafunc.config.getoption("device") or ["cpu"], indirect=True, scope="session"
        )


def seeded_part(items):
    """Of each test that is marked `sampled`, a third of the cases."""
    cases = collections.defaultdict(list)
    for item in items:
        if item.get_closest_marker("sampled"):
            cases[item.function].append(item)
    left_out = {
        item for own in cases.values() for item in random.Random(0).sample(own, len(own) * 2 // 3)
    }
    return [item for item in items if item not in left_out]


def pytest_collection_modifyitems(config, items):
    if config.getoption("device"):
        items[:] = [item for item in items if "api" in item.fixturenames]
    else:
        items[:] = [item for item in items if item.path.name != "test_device_paths.py"]
        if not config.getoption("long"):
            items[:] = seeded_part(items)


@pytest.fixture(scope="session")
def api(request):
    """The public functions, taking and returning NumPy arrays but running on the chosen device."""
    with DEVICES[request.param]() as device:
        yield device


@pytest.fixture(scope="session")
def host():
    """`api`, for tests of the CPU alone."""
    return Host()
