"""Each released version leaves a database here, which every later one must read.

0.1.0.db was written by the real commands, with scripted engines: `run --baseline`, `improve`,
`confirm`, `apply`, and a `run` that was interrupted.
"""

import shutil
from pathlib import Path

import pytest

from caliper_opt.records.trials import Trial
from caliper_opt.store.database import FILE_NAME
from caliper_opt.store.store import Store
from tests.support.history import Recording, invoke, make_skill

DATABASES = sorted((Path(__file__).parent / "databases").glob("*.db"))


@pytest.fixture(params=DATABASES, ids=lambda path: path.stem)
def store(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    shutil.copyfile(request.param, tmp_path / "runs" / FILE_NAME)
    with Store(tmp_path / "runs", create=False) as opened:
        yield opened


def test_every_record_can_be_read(store):
    runs = store.runs()
    assert [(run.kind, store.ending(run.id) is not None) for run in runs] == [
        ("run", True),
        ("improve", True),
        ("confirm", True),
        ("run", False),
    ]
    for run in runs:
        assert store.snapshot(run.id).skill.id == store.skill(run.original).id == run.original
        trials = [record for record in store.records(run.id) if isinstance(record, Trial)]
        assert trials and all(store.result(trial.id).status == trial.status for trial in trials)


def test_the_commands_work_on_it(store, tmp_path):
    search = store.runs()[1]
    best = store.ending(search.id).result.best
    assert "Improved: at least" in invoke("history")
    assert "Kept" in invoke("show", best.edits[0])
    assert "Mind the" in Path(invoke("report", search.id).strip()).read_text("utf-8")
    skill_file = tmp_path / "skills" / "jobs" / "SKILL.md"
    skill_file.parent.mkdir(parents=True)
    skill_file.write_text(best.skill.text)
    assert f"Edit {best.edits[0]}" in invoke("blame", "skills/jobs")
    invoke("revert")
    assert skill_file.read_text() == store.skill(search.original).text


def test_new_runs_can_be_added(store, tmp_path):
    recording = Recording(store, make_skill(tmp_path)).conclude("no-gain")
    assert store.ending(store.run().id) == recording.ending
