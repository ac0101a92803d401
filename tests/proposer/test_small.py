"""The edits that are built from a small model's few words."""

from dataclasses import replace

import pytest

from caliper_opt.proposer.cases import Case
from caliper_opt.records.proposals import Tried
from caliper_opt.records.trials import Step
from caliper_opt.skill.frontmatter import body, description
from tests.support.proposing import TASKS, TEXT, Bench, failed, passed, skill
from tests.support.trials import Project, task

FOUR = {name: failed() for name in ("oslo", "lima", "pune", "cork")}
RULE = {"rule": "Give the code."}


def small(reply, **options):
    return Bench(reply, small=True, **options)


def test_corrections_become_examples_that_are_tested_on_the_other_failures():
    bench = small({"correct_reply_1": "NO-1", "correct_reply_2": "PE-7", **RULE})

    examples, rule = bench.propose(FOUR).edits

    assert f"Request: {TASKS[0].prompt}\nReply: NO-1\n" in examples.new
    assert f"Request: {TASKS[1].prompt}\nReply: PE-7\n" in examples.new
    assert examples.tasks == ("pune", "cork")
    assert (rule.new.strip(), rule.tasks) == ("Give the code.", tuple(FOUR))
    schema = bench.queries[0].schema
    assert all(field["maxLength"] <= 400 for field in schema["properties"].values())


def test_an_answer_known_to_be_right_is_used_first_and_not_asked_for():
    bench = small({"correct_reply_1": "NO-1", **RULE})
    examples, _ = bench.propose(FOUR, {"cork": passed("IE-4")}).edits
    assert f"Cork.\nReply: IE-4\n\nRequest: {TASKS[0].prompt}\nReply: NO-1\n" in examples.new


@pytest.mark.parametrize(
    ("assertion", "right"),
    [
        ("assert answer.strip() == 'NO-1'", "NO-1"),
        ("assert 'it\\'s\\n\"so\"' == answer.lower(), 'wrong'", 'it\'s\n"so"'),
        ("assert answer.split()[0] == 'Goodbye'", ""),
        ("assert 'NO-1' in answer", ""),
        ("assert answer != answer", ""),
    ],
)
def test_the_right_answer_is_read_only_from_a_comparison_with_the_whole_answer(
    tmp_path, assertion, right
):
    result = Project(tmp_path, sandbox=False).run(task(assertion), "echo Hello there")
    assert result.status == "fail"
    assert Case(task(), result, None).right_answer == right


def test_no_more_examples_once_a_quarter_of_the_tasks_are_quoted():
    passes = {task.name: passed(f"code for {task.name}") for task in TASKS}
    failures = {task.name: failed() for task in TASKS}
    bench = small(RULE)

    examples, _ = bench.propose(failures, passes).edits
    assert examples.new.count("Request:") == len(TASKS) // 4

    (only,) = bench.propose(failures, passes, version=bench.after(examples)).edits
    assert only.new.strip() == "Give the code."


def test_a_trial_that_used_tools_makes_no_example():
    acted = failed(steps=(Step("tool_call", "{}", "write"),))
    (only,) = small(RULE).propose(dict.fromkeys(FOUR, acted)).edits
    assert only.new.strip() == "Give the code."


def test_an_unchanged_reply_and_text_that_ran_into_its_bound_are_left_out():
    rambling = ("Give the code. And then " + "more " * 99)[:240]
    reply = {"correct_reply_1": "a wrong label", "correct_reply_2": "x" * 400, "rule": rambling}
    (only,) = small(reply).propose(FOUR).edits
    assert only.new.strip() == "Give the code."


def test_the_prompt_stays_short():
    long = "word " * 5_000
    failures = {task.name: failed(long, long) for task in TASKS}
    tasks = [replace(task, prompt=long) for task in TASKS]
    proposal = small(RULE, original=skill(TEXT + long), tasks=tasks).propose(failures)
    assert len(proposal.prompt) < 6_500


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("old", ["Labels parcels.", '"Labels: parcels"', ">\n  Labels\n\n  it."])
def test_a_wrong_activation_rewrites_the_description_in_any_form(old, line_end):
    text = f"---\nname: labels\ndescription: {old}\nlicense: MIT\n---\nWrite it.\n"
    new = 'Writes labels. Use for: "parcels".'
    tasks = [replace(TASKS[0], activates=("labels",)), replace(TASKS[1], activates=())]
    bench = small({"description": new}, original=skill(text.replace("\n", line_end)), tasks=tasks)

    proposal = bench.propose(dict.fromkeys(["oslo", "lima"], failed(kind="activation")))

    assert f"must be used for: {TASKS[0].prompt}" in proposal.prompt
    assert f"must not be used for: {TASKS[1].prompt}" in proposal.prompt
    edited = bench.after(*proposal.edits).skill
    assert description(edited) == new
    assert edited.text.endswith("\nlicense: MIT\n---\nWrite it.\n".replace("\n", line_end))


def test_cuts_are_whole_paragraphs_and_none_is_offered_twice():
    bench = small({"delete": [1]})

    (first,) = bench.propose({}, goal="shorter").edits
    assert body(bench.after(first).skill).strip() == "Be brief."

    (second,) = bench.propose({}, goal="shorter", tried=(Tried(first, "dropped"),)).edits
    assert body(bench.after(second).skill).strip() == "Write the label."

    both = (Tried(first, "dropped"), Tried(second, "dropped"))
    assert not bench.propose({}, goal="shorter", tried=both).edits
    assert len(bench.queries) == 2


def test_it_stops_asking_once_it_has_nothing_new_to_offer():
    passes = {name: passed(f"code for {name}") for name in FOUR}
    bench = small(RULE)
    examples, rule = bench.propose(FOUR, passes).edits
    tried = (Tried(examples, "dropped"), *[Tried(rule, "dropped: 0/2 passed with it")] * 3)

    (others,) = bench.propose(FOUR, passes, tried=tried).edits
    assert others.tasks == ("oslo", "lima")
    assert not bench.propose(FOUR, passes, tried=(*tried, Tried(others, "dropped"))).edits
    assert len(bench.queries) == 1
