"""Whatever is stored comes back exactly."""

import itertools
import json
import types
import typing
from collections import abc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from caliper_opt.records.engines import Prompts
from caliper_opt.records.evidence import Decision, Plan
from caliper_opt.records.proposals import VettedProposal
from caliper_opt.records.runs import Charge, Ending, Note, Run, Snapshot
from caliper_opt.records.skills import File, Skill, Version
from caliper_opt.records.tasks import McpServer, Suite, Task
from caliper_opt.records.trials import Trial, TrialResult
from caliper_opt.store.store import Store

AWKWARD = ["", "a\0b", "\ud83d alone", "\\\udc00", "é😀\r\n", '"\\u0041', "\x1b[31m", "NaN"]
TEXT = st.sampled_from(AWKWARD) | st.text(max_size=5)
NAMES = st.text(max_size=5)
NUMBERS = itertools.count()
UNIQUE = st.builds(lambda: f"id{next(NUMBERS)}")
FILES = st.builds(File, NAMES, st.binary(max_size=8), st.booleans())
KNOWN = {
    str: TEXT,
    int: st.integers(-(2**40), 2**40),
    float: st.floats(allow_nan=False),
    bool: st.booleans(),
    type(None): st.none(),
    File: FILES,
    Skill: st.builds(Skill, NAMES, st.lists(FILES, min_size=1, max_size=2).map(tuple)),
    Prompts: st.builds(Prompts, st.dictionaries(NAMES, NAMES, max_size=2)),
}


def anything(shape, name=""):
    """Built from the type hints, so that a field added later is covered too."""
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if name in ("id", "name") and shape is str:
        return UNIQUE
    if shape in KNOWN:
        return KNOWN[shape]
    if origin is typing.Literal:
        return st.sampled_from(arguments)
    if origin in (typing.Union, types.UnionType):
        return st.one_of(*map(anything, arguments))
    if origin is abc.Mapping:
        return st.dictionaries(NAMES, anything(arguments[1]), max_size=2)
    if origin is abc.Sequence or arguments[-1:] == (...,):
        least = int(name in ("arms", "scores"))
        items = st.lists(anything(arguments[0]), min_size=least, max_size=2, unique_by=repr)
        return items.map(tuple)
    if origin is tuple:
        return st.tuples(*map(anything, arguments))
    hints = typing.get_type_hints(shape)
    return st.builds(shape, **{field: anything(hint, field) for field, hint in hints.items()})


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("runs")) as opened:
        yield opened


quick = settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


@pytest.mark.parametrize("shape", [Charge, Trial, VettedProposal, Decision, Plan, Note, Ending])
@quick
@given(data=st.data())
def test_a_record_comes_back(store, shape, data):
    run_id, record = data.draw(UNIQUE), data.draw(anything(shape))
    store.add(run_id, record)
    assert list(store.records(run_id)) == [record]


@quick
@given(anything(Run), anything(Snapshot), anything(Trial), anything(TrialResult), anything(Version))
def test_a_run_and_a_transcript_come_back(store, run, snapshot, trial, result, version):
    store.start(run, snapshot)
    store.add_trial(run.id, trial, result, version)
    assert store.run(run.id) == store.run(None) == run
    assert store.snapshot(run.id) == snapshot
    assert store.result(trial.id) == result
    assert store.skill(version.skill.id).id == version.skill.id


def test_a_mapping_that_looks_like_a_file_stays_a_mapping(store):
    server = McpServer("s", env={"path": "a", "data": "b", "executable": "c"})
    with store.database.transaction():
        assert store.codec.decode(McpServer, store.codec.encode(server)) == server


def test_fields_added_later_take_their_defaults(store):
    suite = store.codec.decode(
        Suite, json.dumps({"path": "p", "tasks": [{"name": "n", "prompt": ""}]})
    )
    assert suite == Suite("p", (Task("n", ""),))


def test_sqlite_reads_the_json_of_awkward_text(store):
    store.add("awkward", Note("".join(AWKWARD), "warning"))
    sql = "select json_extract(record, '$.kind') from records where run = 'awkward'"
    assert store.database.query(sql)[0][0] == "warning"
