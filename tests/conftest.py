import pytest

from tests.support.project import Project


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as made:
        yield made
