"""Reading a capable proposer's reply."""

import json

import jsonschema
import pytest

from caliper_opt.errors import Faulted
from caliper_opt.records.proposals import Tried
from caliper_opt.records.skills import Edit
from tests.support.proposing import Bench, skill

GOOD = {"old": "", "new": "Add the code.", "why": "It is missing.", "tasks": ["oslo"]}
EDIT = Edit("", "Add the code.", ("oslo",), "It is missing.")


@pytest.mark.parametrize("wrapping", ["{}", "Here you are:\n```json\n{}\n```\nGood luck."])
def test_the_documented_form_is_read(wrapping):
    reply = wrapping.format(json.dumps({"edits": [GOOD]}))
    proposal = Bench(reply).propose()
    assert (proposal.edits, proposal.cost, proposal.reply) == ((EDIT,), 0.25, reply)


def test_the_prompts_example_fits_the_schema_that_is_sent():
    bench = Bench({"edits": []})
    lines = bench.propose().prompt.splitlines()
    (example,) = [line for line in lines if line.startswith('{"edits"')]
    jsonschema.validate(json.loads(example), bench.queries[0].schema)


def test_an_edit_can_name_a_reference_file():
    edit = {"file": "codes.md", "old": "NO-2", "new": "NO-1", "why": None, "tasks": "oslo"}
    bench = Bench({"edits": [edit]}, original=skill(files={"codes.md": "Oslo is NO-2."}))

    (read,) = bench.propose().edits

    assert read.tasks == ("oslo",)
    assert bench.after(read).skill.files[1].text == "Oslo is NO-1."


@pytest.mark.parametrize("bad", [{"old": "Be brief."}, {"old": 1, "new": "x"}, "text", None])
def test_one_malformed_edit_does_not_cost_the_others(bad):
    assert Bench({"edits": [bad, GOOD]}).propose().edits == (EDIT,)


def test_an_invalid_edit_or_a_repeat_does_not_take_the_place_of_a_new_one():
    unanchored, old = {"old": "not in the skill", "new": "x"}, {"old": "", "new": "Try harder."}
    bench = Bench({"edits": [unanchored, old, GOOD, GOOD]})
    tried = (Tried(Edit("", "Try harder.\n"), "dropped"),)

    assert bench.propose(max_edits=1, tried=tried).edits == (EDIT,)
    assert len(bench.propose(max_edits=9, tried=tried).edits) == 3  # the invalid one is recorded


@pytest.mark.parametrize(
    ("reply", "cut_off"),
    [
        (json.dumps({"edits": [GOOD]}), True),
        (json.dumps({"edits": [GOOD, GOOD]})[:-20], False),
        ("I would add the code.", False),
        ('{"edits": "add the code"}', False),
        ('{"edits": [{"text": "Add the code."}]}', False),
    ],
)
def test_a_cut_off_or_malformed_reply_is_a_fault_that_keeps_its_cost(reply, cut_off):
    with pytest.raises(Faulted) as raised:
        Bench(reply, cut_off=cut_off).propose()
    error = raised.value
    assert (error.fault.kind, error.usage.cost, error.reply) == ("transient", 0.25, reply)
    assert 'A proposer answers {"edits"' in error.fault.message
