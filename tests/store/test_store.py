"""The database under load, under failure, and as an interface."""

import re
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from caliper_opt.errors import BadInput, CannotRun
from caliper_opt.records.runs import Charge, Note
from caliper_opt.records.trials import Episode, Trial, TrialResult
from caliper_opt.store import database
from caliper_opt.store.store import Store
from tests.support.history import ISO, NO_PROSE, POLITE, SKILL, Recording, improve, make_skill

WRITER = """
import sys
from pathlib import Path
from caliper_opt.records.trials import Episode, Trial, TrialResult
from caliper_opt.store.store import Store
import sqlite_utils

folder, run, count = sys.argv[1:]
print("ready", flush=True)
sys.stdin.readline()
with Store(Path(folder)) as store:
    for number in range(int(count)):
        trial = Trial(f"{run}-{number}", None, (), "task", "search", "pass")
        store.add_trial(run, trial, TrialResult("pass", episode=Episode("x" * 50_000)), None)
        print(trial.id, flush=True)
"""
DOCS = Path(__file__).parents[2] / "docs" / "database.md"


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "runs") as opened:
        yield opened


@pytest.fixture
def skill_file(tmp_path):
    return make_skill(tmp_path)


def writers(folder, names, count):
    """Processes that all open the store at the same moment."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    started = [
        subprocess.Popen([sys.executable, "-c", WRITER, folder, name, str(count)], **pipes)
        for name in names
    ]
    assert all(process.stdout.readline() == "ready\n" for process in started)
    for process in started:
        print(file=process.stdin, flush=True)
    return started


def test_processes_create_and_share_one_database(tmp_path):
    for process in writers(tmp_path / "runs", "abc", 40):
        process.communicate(timeout=300)
        assert process.returncode == 0
    with Store(tmp_path / "runs") as store:
        for run in "abc":
            assert [trial.id for trial in store.records(run)] == [f"{run}-{n}" for n in range(40)]


def test_a_killed_writer_loses_nothing_that_it_had_stored(tmp_path):
    (process,) = writers(tmp_path / "runs", "a", 5000)
    stored = [process.stdout.readline().strip() for _ in range(150)]
    process.send_signal(signal.SIGKILL)
    stored += process.communicate()[0].split()
    with Store(tmp_path / "runs") as store:
        found = [trial.id for trial in store.records("a")]
        assert found[: len(stored)] == stored
        assert store.result(found[-1]).episode.answer == "x" * 50_000
        assert store.database.query("pragma integrity_check")[0][0] == "ok"


def test_threads_share_a_store_and_long_runs_replay_in_order(store):
    def write(run):
        for number in range(600):
            store.add(run, Charge(str(number), "trial", 0.0, 0.0))
        return [charge.id for charge in store.records(run)]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(write, "abc")) == [list(map(str, range(600)))] * 3


def test_a_full_disk_stores_none_of_a_trial_and_the_store_goes_on(store):
    store.database.query("pragma max_page_count = 1")
    trial = Trial("t", None, (), "task", "search", "pass")
    result = TrialResult("pass", episode=Episode("x" * 500_000))
    with pytest.raises(CannotRun, match="Free some disk space"):
        store.add_trial("r", trial, result, None)
    assert list(store.records("r")) == []
    store.database.query("pragma max_page_count = 100000")
    store.add_trial("r", trial, result, None)
    assert store.result("t") == result


def test_a_locked_database_is_reported_and_can_still_be_read(store, monkeypatch):
    store.add("r", Note("first"))
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    with store.database.transaction(), Store(store.runs_dir) as other:
        assert list(other.records("r")) == [Note("first")]
        with pytest.raises(CannotRun, match=r"locked. Close the program"):
            other.add("r", Note("second"))


def test_a_newer_database_is_refused(store):
    store.database.query("insert into _sqlite_migrations values (9, 'caliper-opt', '999_x', '')")
    with pytest.raises(CannotRun, match="newer caliper-opt"):
        Store(store.runs_dir)


@pytest.mark.parametrize("damage", [lambda data: b"text" * 999, lambda data: data[:5000]])
def test_a_damaged_database_is_refused_and_left_alone(store, damage):
    store.close()
    path = store.database.path
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(CannotRun, match=r"caliper-opt.db: .*Move it away"):
        Store(store.runs_dir)
    assert path.read_bytes() == damaged


def test_a_runs_folder_that_is_a_file_is_refused(tmp_path):
    (tmp_path / "runs").touch()
    with pytest.raises(CannotRun, match="--runs-dir"):
        Store(tmp_path / "runs")


def test_reading_creates_nothing(tmp_path):
    with Store(tmp_path / "runs", create=False) as store:
        assert store.runs() == []
        with pytest.raises(BadInput, match="no runs are stored here"):
            store.run(None)
    assert list(tmp_path.iterdir()) == []


def test_runs_keep_out_of_git_but_hide_none_of_the_users_files(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").touch()
    Store(tmp_path / "runs").close()
    Store(tmp_path / "mine").close()
    assert (tmp_path / "runs" / ".gitignore").read_text() == "*\n"
    assert not (tmp_path / "mine" / ".gitignore").exists()


def test_a_finished_run_never_changes(store, skill_file):
    run = improve(store, skill_file, ISO).run
    with pytest.raises(CannotRun, match="finished run"):
        store.add(run.id, Note("late"))
    with pytest.raises(CannotRun, match="never changes"):
        store.database.query("update records set record = '{}'")


def test_a_snapshot_can_be_replaced_until_the_first_trial(store, skill_file):
    recording = Recording(store, skill_file)
    snapshot = replace(store.snapshot(recording.run.id), exclusive=("iso",))
    store.replace_snapshot(recording.run.id, snapshot)
    assert store.snapshot(recording.run.id) == snapshot
    recording.trial("iso", True, recording.best)
    with pytest.raises(ValueError, match="fixed"):
        store.replace_snapshot(recording.run.id, snapshot)


def test_short_ids(store, skill_file):
    run = Recording(store, skill_file).run
    for identity in ("zz1", "zz12", "zz2"):
        store.start(replace(run, id=identity), None)
    assert store.run("zz1").id == "zz1"
    assert store.skill(run.original[:4]).text == SKILL
    with pytest.raises(BadInput, match="could be zz1 or zz12 or zz2"):
        store.run("zz")
    with pytest.raises(BadInput, match="no run has an id that starts with '%'"):
        store.run("%")


def test_confirmations_are_counted_by_original_and_by_candidate(store, skill_file):
    first = improve(store, skill_file, ISO)
    improve(store, skill_file, ISO, verdict="unconfirmed")
    improve(store, skill_file, POLITE)
    Recording(store, skill_file, "run").measure()
    assert store.confirmations(first.run.original) == 3
    assert store.confirmations(first.run.original, first.best.skill.id) == 2
    assert store.confirmations(first.best.skill.id) == 0


def test_the_tables_and_views_answer_in_plain_sql(store, skill_file):
    recording = Recording(store, skill_file)
    recording.judge(ISO, kept=True)
    middle = recording.best.skill.id
    recording.judge(POLITE, kept=False)
    recording.judge(NO_PROSE, kept=True)
    recording.propose(POLITE, problem="too long")
    recording.propose(POLITE)
    best = recording.conclude().best.skill
    with closing(sqlite3.connect(store.database.path)) as connection:

        def ask(sql, *values):
            return connection.execute(sql, values).fetchall()

        fates = "kept dropped kept refused undecided"
        assert ask(
            "select group_concat(fate, ' ') from (select * from edit_summary order by position)"
        ) == [(fates,)]
        assert ask("select verdict, gain, low from run_summary") == [("improved", 0.2, 0.096)]
        assert ask("select parent from lineage where version = ?", best.id) == [(middle,)]
        assert ask("select text from skill_texts where version = ?", best.id) == [(best.text,)]
        counts = "select passed, failed from task_summary where task = 'order' and arm = 1"
        assert ask(counts) == [(2, 1)]
        assert ask("select distinct substr(answer, 1, 7) from failures") == [("1 March",)]
        assert ask("select name, length(hash) from prompts") == [("judge", 16)]
        assert ask("pragma foreign_key_check") == []
        for query in re.findall(r'"(select .*?)"', DOCS.read_text("utf-8"), re.DOTALL):
            assert ask(query), query


def test_every_table_view_and_column_is_documented(store):
    rows = {
        line.split("`")[1]: line
        for line in DOCS.read_text("utf-8").splitlines()
        if line.startswith("| `")
    }
    named = "select name from sqlite_master where type in ('table', 'view') and name not glob '_*'"
    for (name,) in store.database.query(named):
        for (column,) in store.database.query("select name from pragma_table_info(?)", name):
            assert f"`{column}`" in rows[name], (name, column)
