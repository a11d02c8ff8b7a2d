import pytest


@pytest.fixture(autouse=True)
def on_the_simulator(api):
    assert api.is_slow, "these tests need --device simulator"
