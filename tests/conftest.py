import signal

import pytest

from tests.support.project import Project


@pytest.fixture(scope="session", autouse=True)
def signals_are_heard():
    """A background job or nohup ignores these, and the commands under test would inherit that."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as made:
        yield made
