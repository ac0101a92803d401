"""Unseen variants of a small suite's tasks, which tell learning from memorising."""

import ast
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel

from caliper_opt.agents.engines import open_model
from caliper_opt.authoring.asking import Asker
from caliper_opt.authoring.bench import Bench, spread
from caliper_opt.authoring.drafts import Draft, Drafts, as_shown, drafts_schema, free_name
from caliper_opt.authoring.spoiling import said
from caliper_opt.authoring.vetting import vet
from caliper_opt.errors import CannotRun
from caliper_opt.harness.budget import Budget
from caliper_opt.models.structured import exactly
from caliper_opt.prompts import render
from caliper_opt.records.runs import Limits, Settings, Snapshot
from caliper_opt.records.tasks import Task
from caliper_opt.records.trials import Isolation
from caliper_opt.sandbox.suite_code import code_of
from caliper_opt.suite.problems import Problem

MOST_VARIANTS = 10
MOST_SMALL_VARIANTS = 6
TASKS_A_CALL = 5
LONGEST_TASK = 12_000  # characters; a longer one cannot be rewritten in a reply
LONGEST_SMALL_TASK = 400
SECONDS = 600.0
TIME_SHARE = 0.1  # of a run's time limit

Pair = tuple[Task, Draft]  # a task, and a variant of it


class Example(BaseModel):
    request: str
    reply: str


def draft_variants(
    snapshot: Snapshot,
    settings: Settings,
    isolation: Isolation,
    stop: threading.Event,
    charge: Callable[[float], bool],
) -> tuple[Task, ...]:
    """For a prepared snapshot. Each variant is passed by the solution that came with it.

    Whatever keeps the model from drafting only makes for fewer variants. Raises Interrupted.
    """
    bench = Bench(snapshot, settings, isolation, stop)
    sources = [task for task in snapshot.suite.tasks if _can_vary(bench, task)]
    model = open_model(settings.proposer, isolation, stop)
    asker = Asker(model, _time_limit(settings.limits), stop, charge, attempts=4)
    kept: list[Task] = []
    with suppress(CannotRun):
        for source, draft in (_small_drafts if model.small else _drafts)(bench, asker, sources):
            others = [*snapshot.suite.tasks, *kept]
            with suppress(Problem):
                variant = _variant(source, draft, others)
                vet(bench, variant, draft, others)
                kept.append(variant)
    return tuple(kept)


def _can_vary(bench: Bench, task: Task) -> bool:
    """Not if it reads a file of this machine, which a variant could not change."""
    runs = bench.has_sandbox or not code_of(task).strip()
    reads_host = any(not file.path.endswith("/") for file in bench.request(task).inputs)
    return runs and not reads_host and len(json.dumps(as_shown(task))) <= LONGEST_TASK


def _time_limit(limits: Limits) -> Limits:
    return Limits(seconds=min(SECONDS, TIME_SHARE * Budget(limits).seconds_left))


def _variant(source: Task, draft: Draft, others: Sequence[Task]) -> Task:
    """It has the kinds of check that its source has. What the draft leaves out stays the same."""
    task = draft.task(free_name(f"{source.name}-variant", {other.name for other in others}))
    assertion = source.assertion
    if assertion and task.assertion:
        assertion = replace(assertion, source=task.assertion.source)
    return replace(
        source,
        name=task.name,
        prompt=task.prompt,
        expect=source.expect and (task.expect or source.expect),
        assertion=assertion,
        setup=source.setup and (task.setup or source.setup),
        files=tuple({file.path: file for file in (*source.files, *task.files)}.values()),
        holdout=True,
        drafted=True,
        variant_of=source.name,
    )


def _drafts(bench: Bench, asker: Asker, sources: Sequence[Task]) -> Iterator[Pair]:
    """The skill is not shown: its mistakes would become the variants' right answers."""
    chosen = spread(sources, MOST_VARIANTS)
    each = 2 if 2 * len(chosen) <= MOST_VARIANTS else 1
    schema = drafts_schema(name={"type": "string"}, setup={"type": "string"})
    for start in range(0, len(chosen), TASKS_A_CALL):
        batch = {task.name: task for task in chosen[start : start + TASKS_A_CALL]}
        shown = json.dumps([as_shown(task) for task in chosen], indent=1, ensure_ascii=False)
        text = render(
            bench.snapshot.prompts, "draft_variants", tasks=shown, names=[*batch], each=each
        )
        drafts = asker.ask(text, Drafts, schema, max_tokens=16_000).readable()
        for name, source in batch.items():
            yield from [(source, draft) for draft in drafts if draft.name == name][:each]


def _small_drafts(bench: Bench, asker: Asker, sources: Sequence[Task]) -> Iterator[Pair]:
    """A small model writes no code: it gives a new answer to put in the place of the old."""
    known = [(task, reply) for task in sources if (reply := _stated_answer(bench, task))]
    for source, reply in spread(known, MOST_SMALL_VARIANTS):
        others = [pair for pair in known if pair[0] is not source][:3]
        examples = [(task.prompt, answer) for task, answer in (*others, (source, reply))]
        text = render(bench.snapshot.prompts, "draft_small_variant", examples=examples)
        request = {"type": "string", "minLength": 1, "maxLength": 2 * len(source.prompt) + 40}
        schema = exactly(
            {"request": request, "reply": request | {"maxLength": 2 * len(reply) + 20}}
        )
        new = asker.ask(text, Example, schema, max_tokens=LONGEST_SMALL_TASK)
        code = _with_answer(source, reply, new.reply.strip())
        yield source, Draft(prompt=new.request, code=code, answer=new.reply.strip())


def _stated_answer(bench: Bench, task: Task) -> str:
    """The string in a short, plain task's assertion that passes as its whole answer."""
    if not task.assertion or task.expect or task.files or task.setup or task.history:
        return ""
    nodes = ast.walk(ast.parse(task.assertion.source))
    strings = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    short = [text for text in strings if len(text + task.prompt) <= LONGEST_SMALL_TASK][:3]
    return next((t for t in short if bench.grade_free(task, said(task, t)).status == "pass"), "")


def _with_answer(task: Task, old: str, new: str) -> str:
    assert task.assertion
    tree = ast.parse(task.assertion.source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and node.value == old:
            node.value = new
    return ast.unparse(tree)
