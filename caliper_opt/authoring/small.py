"""Drafting with a small model: one task a call, three short strings, and no code of its own."""

from collections.abc import Sequence

from pydantic import BaseModel

from caliper_opt.authoring.asking import Asker
from caliper_opt.authoring.bench import Bench
from caliper_opt.authoring.commission import Commission, Kind
from caliper_opt.authoring.drafts import Draft
from caliper_opt.models.structured import exactly
from caliper_opt.prompts import render
from caliper_opt.records.tasks import Task
from caliper_opt.redaction import clip
from caliper_opt.skill.frontmatter import body, description

SKILL_CHARACTERS = 1500
LONGEST = {"request": 240, "reply": 240, "keyword": 30}
EXACT_WORDS = 2  # a reply this short has no other right wording


class Sketch(BaseModel):
    request: str
    reply: str
    keyword: str


def ask(
    bench: Bench, asker: Asker, commission: Commission, kind: Kind, known: Sequence[Task]
) -> Draft:
    skill = bench.snapshot.skill
    assert skill
    text = render(
        bench.snapshot.prompts,
        "draft_small_task",
        purpose=clip(description(skill), 300),
        skill=clip(body(skill).strip(), SKILL_CHARACTERS),
        interview=[clip(answer, 300) for _, answer in commission.interview],
        missed=[clip(miss.prompt, 200) for miss in commission.misses[:1]],
        known=[clip(" ".join(task.prompt.split()), 120) for task in known[-4:]],
        kind=kind,
    )
    fields = {key: {"type": "string", "minLength": 1, "maxLength": n} for key, n in LONGEST.items()}
    sketch = asker.ask(text, Sketch, exactly(fields), max_tokens=300)
    reply, keyword = sketch.reply.strip(), sketch.keyword.strip().lower()
    code = _assertion(reply, keyword) if bench.has_sandbox else ""
    criteria = [] if code else [f"The reply is the same in substance and form as: {reply}"]
    return Draft(kind=kind, prompt=sketch.request.strip(), answer=reply, code=code, expect=criteria)


def _assertion(reply: str, keyword: str) -> str:
    if len(reply.split()) <= EXACT_WORDS:
        return f"assert answer.strip() == {reply!r}"
    return f"assert {keyword!r} in answer.lower()" if keyword and keyword in reply.lower() else ""
