import random
from itertools import product

import pytest

from caliper_opt.records.skills import File
from caliper_opt.records.tasks import Assertion, Task
from caliper_opt.skill.quoting import Quotations

TEMPLATE = "Read this customer message and reply with its category alone: {} Thanks."
MESSAGES = {
    "twice": ("I was charged twice for my March invoice", "billing"),
    "refund": ("Where is my refund?", "billing"),
    "card": ("The card on file has expired", "billing"),
    "parcel": ("Parcel 88231 never arrived", "shipping"),
    "short": ("Lost box", "shipping"),
    "hours": ("営業時間を教えてください", "opening hours"),
}


def task(name, prompt, code=None, **keys):
    return Task(name, prompt, assertion=Assertion(code) if code else None, **keys)


SORTING = [
    task(name, TEMPLATE.format(text), f"assert answer == {label!r}, 'give the right category now'")
    for name, (text, label) in MESSAGES.items()
]


@pytest.mark.parametrize(
    ("passage", "quoted"),
    [
        (TEMPLATE.format("Where is my refund?"), ("refund",)),
        ("E.g. 'i was CHARGED twice,\n  for my march-invoice' -> billing", ("twice",)),
        ("'charged twice for my March' is billing", ("twice",)),
        ("where_is_my_refund", ("refund",)),
        ("88231 is shipping", ("parcel",)),
        ("Lost box: shipping", ("short",)),
        ("例:営業時間を教えてください。", ("hours",)),
        (TEMPLATE.format("My lamp is broken"), ()),
        ("The categories are billing, shipping and opening hours.", ()),
        ("Anything on an invoice, a refund or a card is billing.", ()),
        ("Apologise for a lost box.", ()),
        ("Give the right category now.", ()),
    ],
)
def test_only_what_is_particular_to_a_task_quotes_it(passage, quoted):
    assert Quotations(SORTING, "").quoted_by(passage) == quoted


def test_text_that_the_skill_already_had_is_no_new_quotation():
    assert Quotations(SORTING, "Such as: where is my refund").quoted_by("Where is my refund?") == ()


def test_answers_are_found_in_assertions_and_criteria_and_inputs_in_files():
    tasks = [
        task("slug", "Go", "assert answer.strip() == 'fix/login-page-crash'"),
        task("total", "Add", "assert json.load(open('/tmp/out/sum.json'))['grand total'] == 4812"),
        task("footer", "Commit", "assert 'BREAKING CHANGE' in answer"),
        task(
            "date", "When", expect=("It gives the deadline, 2031-04-17", "It is polite and brief")
        ),
        task(
            "file", "Sum", files=(File("a.txt", b"Alder owes Birch nine sacks of flour by June"),)
        ),
    ]
    quoted_by = Quotations(tasks, "").quoted_by
    assert quoted_by("Say Fix: login page crash") == ("slug",)
    assert quoted_by("It comes to 4812. Due 2031/04/17.") == ("total", "date")
    assert quoted_by("alder owes birch nine sacks of flour") == ("file",)
    assert quoted_by("Put the grand total in /tmp/out/sum.json. Add BREAKING CHANGE.") == ()
    assert quoted_by("Be sure that it is polite and brief.") == ()


def test_tasks_with_one_input_are_quoted_together():
    tasks = [*SORTING, task("again", SORTING[0].prompt, "assert answer.islower()")]
    assert Quotations(tasks, "").quoted_by(MESSAGES["twice"][0]) == ("twice", "again")


def test_small_numbers_quote_only_as_a_worked_example():
    tasks = [
        task(f"t{n}", f"What is the square of {n}?", f"assert answer == '{n * n}'")
        for n in range(2, 9)
    ]
    quoted_by = Quotations(tasks, "").quoted_by
    assert quoted_by("7 gives 49") == ("t7",)
    assert quoted_by("1. Read.\n2. Think.\n3. Multiply.\n4. Answer.") == ()


def test_a_thousand_tasks_made_of_the_same_few_phrases_are_told_apart():
    parts = [[f"{kind}{letter} thing{letter}" for letter in "abcdefghij"] for kind in "xyz"]
    inputs = [" ".join(each) for each in product(*parts)]
    quoted_by = Quotations([task(text, TEMPLATE.format(text)) for text in inputs], "").quoted_by
    for text in random.Random(1).sample(inputs, 50):
        assert quoted_by(f"For example {text.upper()}!") == (text,)
    assert quoted_by(TEMPLATE.format(parts[0][0])) == ()
