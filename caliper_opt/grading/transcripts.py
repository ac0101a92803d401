"""A transcript as text, and cutting several texts to one budget."""

from collections.abc import Iterable, Sequence

from caliper_opt.records.trials import Step
from caliper_opt.redaction import clip


def as_text(steps: Iterable[Step]) -> str:
    return "\n".join(f"[{f'{step.kind} {step.tool}'.strip()}] {step.text}" for step in steps)


def fair_share(lengths: Sequence[int], budget: int) -> int:
    """The largest cap on each length that keeps their sum within the budget."""
    for taken, length in enumerate(sorted(lengths)):
        left = len(lengths) - taken
        if length * left > budget:
            return budget // left
        budget -= length
    return max(lengths, default=0)


def fit_steps(steps: Sequence[Step], budget: int) -> tuple[Step, ...]:
    """The longest steps are cut first. The middle ones go only if there are too many to show."""
    half = max(1, budget // 600)
    if len(steps) > 2 * half + 1:
        gap = Step("stderr", f"[... {len(steps) - 2 * half} steps cut ...]")
        steps = (*steps[:half], gap, *steps[-half:])
    cap = fair_share([len(step.text) for step in steps], budget)
    return tuple(Step(step.kind, clip(step.text, cap), step.tool) for step in steps)
