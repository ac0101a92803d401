"""Proposing with a capable model, which reads everything and writes its own edits."""

from collections.abc import Sequence
from dataclasses import replace

from caliper_opt.models.base import Model
from caliper_opt.prompts import render
from caliper_opt.proposer.answers import FORM, SCHEMA, Answer
from caliper_opt.proposer.asking import ask
from caliper_opt.proposer.cases import Case, request, transcript
from caliper_opt.proposer.materials import Materials
from caliper_opt.records.proposals import Proposal, Tried
from caliper_opt.records.skills import File
from caliper_opt.redaction import clip

# In characters. With all of them reached, a prompt is about 70,000 tokens.
MAX_FILES = 160_000
MAX_TRANSCRIPTS = 60_000
MAX_ONE_TRANSCRIPT = 15_000
MAX_REQUEST = 2_000
MAX_FEEDBACK = 1_500
MAX_TRIED_TEXT = 400

MAX_CASES = 12
MAX_PASSES = 4
MAX_TRIED = 20
MAX_FILE_NAMES = 50
MAX_TOKENS = 16_000  # a model's thinking counts too


def full_proposal(model: Model, materials: Materials) -> Proposal:
    """The system text holds all that stays the same for one version, for providers to cache."""
    system = _instructions(materials)
    answer, proposal = ask(model, _evidence(materials), Answer, MAX_TOKENS, system, SCHEMA, FORM)
    return replace(proposal, edits=answer.well_formed())


def _instructions(materials: Materials) -> str:
    shown = _files_that_fit(materials.editable, materials.cases)
    others = [file.path for file in materials.brief.version.skill.files if file not in shown]
    return render(
        materials.prompts,
        "proposer",
        goal=materials.brief.goal,
        shows_descriptions=materials.shows_descriptions,
        files=[{"path": file.path, "text": _text(file)} for file in shown],
        other_files=others[:MAX_FILE_NAMES],
    )


def _files_that_fit(editable: Sequence[File], cases: Sequence[Case]) -> list[File]:
    """SKILL.md, then the files that failing agents opened, then the smallest."""
    main, *references = editable
    steps = (step for case in cases for step in case.failed.episode.steps)
    calls = "\n".join(step.text for step in steps if step.kind == "tool_call")
    room, chosen = MAX_FILES - len(main.data), {main.path}
    for file in sorted(references, key=lambda file: (file.path not in calls, len(file.data))):
        if len(file.data) <= room:
            room -= len(file.data)
            chosen.add(file.path)
    return [file for file in editable if file.path in chosen]


def _text(file: File) -> str:
    return clip(file.text.removeprefix("\ufeff").replace("\r\n", "\n").rstrip("\n"), MAX_FILES)


def _evidence(materials: Materials) -> str:
    return render(
        materials.prompts,
        "proposer_evidence",
        triggering=bool(materials.loading_cases),
        neighbours=materials.neighbours,
        tried=[_attempt(tried) for tried in materials.brief.tried[-MAX_TRIED:]],
        cases=_shown(materials.cases[:MAX_CASES]),
        max_edits=materials.brief.max_edits,
    )


def _attempt(tried: Tried) -> dict[str, str]:
    texts = {"fate": tried.fate, "file": tried.edit.file, "old": tried.edit.old}
    return {
        name: clip(text.strip(), MAX_TRIED_TEXT)
        for name, text in (texts | {"new": tried.edit.new}).items()
    }


def _shown(cases: Sequence[Case]) -> list[dict[str, str]]:
    passes = [(case.task.name, case.passed) for case in cases if case.passed]
    to_show = dict(list(dict(passes).items())[:MAX_PASSES])
    limit = min(MAX_TRANSCRIPTS // max(len(cases) + len(to_show), 1), MAX_ONE_TRANSCRIPT)
    shown = []
    for case in cases:
        passed = to_show.pop(case.task.name, None)
        shown.append(
            {
                "task": case.task.name,
                "prompt": clip(request(case.task), MAX_REQUEST),
                "transcript": transcript(case.failed, limit),
                "feedback": clip(case.feedback, MAX_FEEDBACK),
                "passing": transcript(passed, limit) if passed else "",
            }
        )
    return shown
