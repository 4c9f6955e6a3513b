import signal

import pytest
from hypothesis import HealthCheck, settings

from local_index import LocalIndex
from tiers import is_slow
from tiny_wheels import usual_wheels
from user import User

# A shell's background job ignores Ctrl-C, and the commands that we interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in filter(is_slow, items):
        item.add_marker(pytest.mark.slow)


@pytest.fixture
def index():
    served = LocalIndex(usual_wheels())
    yield served
    served.stop()


@pytest.fixture
def user(tmp_path, index):
    return User(tmp_path, index)
