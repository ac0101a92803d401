"""Drafting with a small model: one task a call, four short strings, and no code of its own."""

from pydantic import BaseModel

from caliper_opt.authoring.asking import Asker
from caliper_opt.authoring.bench import Bench
from caliper_opt.authoring.commission import Commission, Kind
from caliper_opt.authoring.drafts import Draft
from caliper_opt.models.structured import exactly
from caliper_opt.prompts import render
from caliper_opt.redaction import clip
from caliper_opt.skill.frontmatter import body, description

SKILL_CHARACTERS = 1500
LONGEST = {"request": 240, "reply": 240, "keyword": 30, "check": 160}


class Sketch(BaseModel):
    request: str
    reply: str
    keyword: str
    check: str


def ask(bench: Bench, asker: Asker, commission: Commission, kind: Kind, turn: int) -> Draft:
    skill = bench.snapshot.skill
    assert skill
    text = render(
        bench.snapshot.prompts,
        "draft_small_task",
        purpose=clip(description(skill), 300),
        skill=clip(body(skill).strip(), SKILL_CHARACTERS),
        interview=[clip(answer, 300) for _, answer in commission.interview],
        mistakes=[clip(miss.feedback, 200) for miss in commission.misses[:1]],
        turn=turn,
        kind=kind,
    )
    fields = {key: {"type": "string", "minLength": 1, "maxLength": n} for key, n in LONGEST.items()}
    sketch = asker.ask(text, Sketch, exactly(fields), max_tokens=300)
    return Draft(
        kind=kind,
        prompt=sketch.request.strip(),
        answer=sketch.reply,
        code=_assertion(sketch),
        expect=[sketch.check],
    )


def _assertion(sketch: Sketch) -> str:
    """A word that the request did not give is only one wording of many, so it is not demanded."""
    keyword = sketch.keyword.strip().lower()
    given = keyword and keyword in sketch.request.lower() and keyword in sketch.reply.lower()
    return f"assert {keyword!r} in answer.lower()" if given else ""
