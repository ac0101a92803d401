"""The questions for a small model, which cannot be trusted to copy an anchor or to stop.

It fills in a few bounded strings, and the edits are built from those.
"""

import json
import re
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, conint, conlist, create_model

from caliper_opt.prompts import render
from caliper_opt.proposer.asking import Question
from caliper_opt.proposer.cases import Case, request
from caliper_opt.proposer.materials import Materials
from caliper_opt.records.skills import Edit
from caliper_opt.redaction import clip
from caliper_opt.skill.frontmatter import body, description, split

# In characters. On two cores, every 250 of them cost a second to read.
MAX_SKILL = 2_000
MAX_TEXT = 400  # a request, a reply or a message
MAX_RULE = 240
MAX_PASSAGE = 160

MAX_CASES = 3
MAX_PASSAGES = 12
MAX_TOKENS = 800  # more than the schemas' bounds come to

_DESCRIPTION_ENTRY = re.compile(r"^description[ \t]*:[^\r\n]*(?:(?:\r?\n)+[ \t][^\r\n]*)*", re.M)
_PARAGRAPH = re.compile(r"\S.*?(?:\r?\n\s*\n|\Z)", re.S)


def small_question(materials: Materials) -> Question[Any] | None:
    """None if there is nothing to ask about."""
    if materials.brief.goal == "shorter":
        return _about_cuts(materials)
    if not materials.cases:
        return None
    if materials.cases[0] in materials.loading_cases:
        return _about_description(materials)
    return _about_mistakes(materials)


def _about_mistakes(materials: Materials) -> Question[Any]:
    """Ask for one rule, and for those replies of the worked examples that are not known."""
    cases = _one_for_each_task([c for c in materials.cases if c not in materials.loading_cases])
    # A quoted task is no evidence, so some failures stay out, to test the examples on.
    quotable = min(materials.quotable, len(cases) // 2, MAX_CASES)
    surest = sorted(filter(_can_be_example, cases), key=lambda case: not case.right_answer)
    examples = surest[:quotable]
    unknown = [case for case in examples if not case.right_answer]
    text = render(
        materials.prompts,
        "proposer_small",
        skill=clip(body(materials.brief.version.skill).strip(), MAX_SKILL),
        cases=[_brief_view(case) for case in _one_for_each_task([*unknown, *cases])[:MAX_CASES]],
        replies=len(unknown),
    )
    fields = {f"correct_reply_{n}": _text(MAX_TEXT) for n in range(1, len(unknown) + 1)}
    shape = _shape(**fields, rule=_text(MAX_RULE))
    return Question(text, shape, partial(_examples_and_rule, cases, examples), MAX_TOKENS)


def _examples_and_rule(
    cases: Sequence[Case], examples: Sequence[Case], answer: BaseModel
) -> list[Edit]:
    *corrections, rule = answer.model_dump().values()
    replies = [case.right_answer or corrections.pop(0).strip() for case in examples]
    edits = []
    if worked := "".join(map(_worked_example, examples, replies)):
        rest = tuple(case.task.name for case in cases if case not in examples)
        edits.append(Edit("", f"\nExamples:\n{worked}", rest, "Show what a right reply is like."))
    if rule := _whole_sentences(rule, MAX_RULE):
        names = tuple(case.task.name for case in cases)
        edits.append(Edit("", f"\n{rule}\n", names, "State the rule that these replies broke."))
    return edits


def _worked_example(case: Case, reply: str) -> str:
    """Empty if the reply may have been cut short, or is the one that failed."""
    if not 0 < len(reply) < MAX_TEXT or reply == case.failed.episode.answer.strip():
        return ""
    return f"\nRequest: {request(case.task)}\nReply: {reply}\n"


def _can_be_example(case: Case) -> bool:
    """Whether a short request and a reply are the whole of the task."""
    task, steps = case.task, case.failed.episode.steps
    acted = case.failed.written or any(step.kind == "tool_call" for step in steps)
    return not (acted or task.files or task.setup or task.history) and len(task.prompt) < MAX_TEXT


def _about_description(materials: Materials) -> Question[Any] | None:
    skill = materials.brief.version.skill
    entry = _DESCRIPTION_ENTRY.search(split(skill.text)[0])
    if not entry:
        return None
    cases = _one_for_each_task(materials.loading_cases)

    def edits_in(answer: Any) -> list[Edit]:
        new = _whole_sentences(answer.description, MAX_TEXT)
        line = f"description: {json.dumps(new, ensure_ascii=False)}"
        names = tuple(case.task.name for case in cases)
        return [Edit(entry[0], line, names, "Say when to use the skill.")] if new else []

    text = render(
        materials.prompts,
        "proposer_small_description",
        name=skill.name,
        description=description(skill),
        skill=clip(body(skill).strip(), MAX_TEXT),
        neighbours=[(name, clip(about, MAX_PASSAGE)) for name, about in materials.neighbours],
        cases=[
            {**_brief_view(case), "should_load": skill.name in (case.task.activates or ())}
            for case in cases[: 2 * MAX_CASES]
        ],
    )
    return Question(text, _shape(description=_text(MAX_TEXT)), edits_in, MAX_TOKENS)


def _about_cuts(materials: Materials) -> Question[Any] | None:
    """Ask which of the longest paragraphs not yet tried can go."""
    brief, skill = materials.brief, materials.brief.version.skill
    tried = {attempt.edit.old for attempt in brief.tried}
    untried = [passage for passage in _PARAGRAPH.findall(body(skill)) if passage not in tried]
    passages = sorted(untried, key=len, reverse=True)[:MAX_PASSAGES]
    if not passages:
        return None

    def edits_in(answer: Any) -> list[Edit]:
        return [Edit(passages[n - 1], "", why="It may not be needed.") for n in answer.delete]

    text = render(
        materials.prompts,
        "proposer_small_cuts",
        description=description(skill),
        passages=[" ".join(passage.split())[:MAX_PASSAGE] for passage in passages],
        max_edits=brief.max_edits,
    )
    numbers = conlist(conint(ge=1, le=len(passages)), min_length=1, max_length=brief.max_edits)
    return Question(text, _shape(delete=numbers), edits_in, MAX_TOKENS)


def _brief_view(case: Case) -> dict[str, str]:
    texts = {
        "prompt": request(case.task),
        "answer": case.failed.episode.answer,
        "feedback": case.feedback,
        "right_answer": case.right_answer if _can_be_example(case) else "",
    }
    return {name: clip(text.strip(), MAX_TEXT) for name, text in texts.items()}


def _one_for_each_task(cases: Sequence[Case]) -> list[Case]:
    first: dict[str, Case] = {}
    for case in cases:
        first.setdefault(case.task.name, case)
    return list(first.values())


def _whole_sentences(text: str, bound: int) -> str:
    """A schema's bound stops a string wherever it has got to."""
    return text.strip() if len(text) < bound else text[: text.rfind(". ") + 1].strip()


def _text(bound: int) -> Any:
    return Annotated[str, Field(max_length=bound)]


def _shape(**fields: Any) -> type[BaseModel]:
    return create_model("Answer", __config__=ConfigDict(extra="forbid"), **fields)
