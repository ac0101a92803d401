import pytest
from pydantic import BaseModel

from caliper_opt.errors import Faulted
from caliper_opt.models.base import Message, Query, Reply
from caliper_opt.models.structured import ask_for
from caliper_opt.records.engines import Usage


class Verdict(BaseModel):
    passed: bool
    why: str = ""


class Says:
    small = False

    def __init__(self, text, cut_off=False):
        self.reply = Reply(Message("assistant", text), Usage(cost=0.5), "m", cut_off)

    def complete(self, query):
        return self.reply


def read(*reply):
    return ask_for(Says(*reply), Query("", ()), Verdict)[0]


@pytest.mark.parametrize(
    "text",
    [
        '{"passed": false}',
        '\ufeffIt wrote {"a": 1} and {b}.\n```json\n{\n "passed": false\n}\n```\nThat is all.',
        '<think>Perhaps {"passed": true}.</think>{"passed": false}',
        '{"passed": false} I repeat: {"passed": false}',
        '{"why": "it said {\\"passed\\": true}\nand \\ud800", "passed": false}',
    ],
)
def test_the_answer_is_found(text):
    assert read(text).passed is False


@pytest.mark.parametrize(
    ("text", "cut_off", "reason"),
    [
        ('{"passed": true}', True, "cut off"),
        ('It wrote {"passed": true}. So: {"passed": false}', False, "several"),
        ('{"quote": {"passed": true}, "passed": fal', False, "no JSON object"),
        ('{"why": "unsure"}', False, "passed: Field required"),
        ('{"a":' * 100_000, False, "nested"),
        ('{"a" ' * 100_000, False, "broken"),
    ],
    ids=["cut-off", "ambiguous", "nested-in-broken", "missing", "deep", "junk"],
)
def test_anything_doubtful_is_a_fault_that_keeps_the_cost_and_the_reply(text, cut_off, reason):
    with pytest.raises(Faulted, match=reason) as caught:
        read(text, cut_off)
    error = caught.value
    assert (error.fault.kind, error.usage.cost, error.reply) == ("transient", 0.5, text)
