"""Asking a model whether an episode meets one criterion."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, StrictBool

from caliper_opt.grading.masking import SkillMask
from caliper_opt.grading.transcripts import as_text, fair_share, fit_steps
from caliper_opt.models.base import Message, Model, Query
from caliper_opt.models.structured import ask_for, exactly
from caliper_opt.prompts import render
from caliper_opt.records.engines import Usage
from caliper_opt.records.skills import File
from caliper_opt.records.trials import Check, Step, TrialRequest, TrialResult
from caliper_opt.redaction import clip, redact

BUDGET = 240_000  # characters of evidence: about 60,000 tokens
SMALL_BUDGET = 5_000
_SMALL_EVIDENCE = 240  # characters that a small model may write before its verdict
_EVIDENCE_KEYS = ("evidence", "reasoning", "reason", "explanation", "why", "feedback")
_FORM = 'A judge must reply {"evidence": "...", "passed": true}, or false.'


class Verdict(BaseModel):
    """The evidence comes first, so that a model has written it before it decides."""

    evidence: Any = Field(None, validation_alias=AliasChoices(*_EVIDENCE_KEYS))
    passed: StrictBool


class Judge:
    """Grades one stored trial. The evidence is the same text for each of its criteria."""

    def __init__(self, model: Model, request: TrialRequest, trial: TrialResult) -> None:
        self._model = model
        self._prompts = request.prompts
        self._case = _case(request, trial, SMALL_BUDGET if model.small else BUDGET)

    def grade(self, criterion: str) -> tuple[Check, Usage]:
        """Raises Faulted unless the model gives one readable verdict."""
        verdict, reply = ask_for(self._model, self._query(criterion), Verdict, _FORM)
        evidence = str(verdict.evidence or "").replace(criterion.strip(), "the criterion")
        message = clip(redact(evidence).strip(), 1000) or "The judge gave no reason."
        return Check("judge", verdict.passed, message, criterion), reply.usage

    def _query(self, criterion: str) -> Query:
        small = self._model.small
        system = render(self._prompts, "judge_small" if small else "judge")
        case = render(self._prompts, "judge_case", criterion=criterion, **self._case)
        evidence = {"type": "string", **({"maxLength": _SMALL_EVIDENCE} if small else {})}
        schema = exactly({"evidence": evidence, "passed": {"type": "boolean"}})
        if small:  # it heeds the user's message, and not the system's
            message = Message("user", f"{system}\n\n{case}")
            return Query("", (message,), schema=schema, max_tokens=200, timeout=600)
        return Query(system, (Message("user", case),), schema=schema, timeout=300)


def _case(request: TrialRequest, trial: TrialResult, budget: int) -> dict[str, object]:
    mask = SkillMask([*request.neighbours, *([request.skill] if request.skill else [])])
    steps = _actions(trial.episode.steps, trial.episode.answer, mask)
    history = "".join(f"[{turn.role}] {turn.text}\n" for turn in request.task.history)
    task, answer = redact(history + request.task.prompt), mask.product(trial.episode.answer)
    files = [(file.path, mask.product(_readable(file))) for file in trial.written]
    sizes = [len(task), len(answer), len(as_text(steps)), sum(len(p + t) for p, t in files)]
    share = fair_share(sizes, budget)
    parts = {
        "task": clip(task, share),
        "transcript": as_text(steps if sizes[2] <= share else fit_steps(steps, share)),
        "answer": clip(answer, share),
    }
    shown = files if sizes[3] <= share else _fit_files(files, share)
    # No text can hold its own hash, so none can close the tags around it.
    tag = hashlib.sha256(repr((parts, shown)).encode()).hexdigest()[:8]
    cut = max(sizes) > share or any("cut" in note for note in trial.omitted)
    return {**parts, "files": shown, "removed": trial.removed[:50], "tag": tag, "cut": cut}


def _actions(steps: Sequence[Step], answer: str, mask: SkillMask) -> list[Step]:
    """What the agent did. The user's turns go, since a backend may have put a skill in them."""
    actions = [step for step in steps if step.kind != "user"]
    actions = [s for s in actions if s.kind != "assistant" or s.text.strip() != answer.strip()]
    is_read = ("tool_result", "stderr")
    return [
        replace(step, text=(mask.result if step.kind in is_read else mask.product)(step.text))
        for step in actions
    ]


def _readable(file: File) -> str:
    if b"\0" in file.data:
        return f"[a binary file of {len(file.data)} bytes]"
    return file.data.decode(errors="replace")


def _fit_files(files: list[tuple[str, str]], budget: int) -> list[tuple[str, str]]:
    files = files[: max(1, budget // 300)]
    cap = fair_share([len(text) for _, text in files], budget)
    return [(path, clip(text, cap)) for path, text in files]
