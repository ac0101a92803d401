"""How trials are put into words and rows."""

from collections.abc import Iterable

from caliper_opt.records.engines import Usage
from caliper_opt.records.runs import Record
from caliper_opt.records.trials import Episode, Trial, TrialResult
from caliper_opt.views import numbers


def last_misses(records: Iterable[Record], arm: int) -> dict[str, Trial]:
    """For each task, the arm's last planned trial that failed, or else that ended in an error."""
    misses: dict[str, Trial] = {}
    for trial in records:
        if not isinstance(trial, Trial) or trial.phase == "search" or trial.arm != arm:
            continue
        if trial.status == "fail":
            misses[trial.task] = trial
        elif trial.status == "error" and trial.final:
            misses.setdefault(trial.task, trial)
    return misses


def usage_phrase(usage: Usage, seconds: float) -> str:
    parts = [numbers.duration(seconds)]
    if usage.input_tokens or usage.output_tokens:
        parts.append(f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out")
    return ", ".join(parts + [numbers.dollars(usage.cost)] * bool(usage.cost))


def transcript(prompt: str, episode: Episode) -> list[tuple[str, str]]:
    """Who said what, from the task's prompt to the answer, whichever of them the steps hold."""
    speakers = {"user": "User", "assistant": "Agent", "tool_call": "Call", "tool_result": "Result"}
    turns = [
        (f"{speakers.get(step.kind, 'Standard error')} {step.tool}".strip(), step.text)
        for step in episode.steps
    ]
    if prompt and all(speaker != "User" for speaker, _ in turns):
        turns.insert(0, ("User", prompt))
    if episode.answer and ("Agent", episode.answer) not in turns:
        turns.append(("Agent", episode.answer))
    return turns


def check_rows(result: TrialResult) -> list[tuple[str, str, str]]:
    words = {True: "pass", False: "fail", None: "error"}
    return [
        (words[check.passed], check.kind, f"{check.criterion}\n{check.message}".strip())
        for check in result.checks
    ]
