import pytest

from tests.support.history import Workspace


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    workspace = Workspace(tmp_path)
    with workspace.store:
        yield workspace
