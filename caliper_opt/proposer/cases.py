"""Turning stored trials into what a proposer may read of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from caliper_opt.records.tasks import Task
from caliper_opt.records.trials import Check, Step, TrialResult
from caliper_opt.redaction import clip

_FILES_SHOWN = 5
_SHORTEST_ENTRY = 200  # characters; under this, a transcript loses its middle instead


@dataclass(frozen=True)
class Case:
    """A failed trial, and a passing one of the same task where there is one."""

    task: Task
    failed: TrialResult
    passed: TrialResult | None

    @property
    def is_about_loading(self) -> bool:
        return any(check.kind == "activation" for check in _failed_checks(self.failed))

    @property
    def feedback(self) -> str:
        """The failed checks' messages. A judge may repeat its criterion, which stays hidden."""
        messages = [check.message for check in _failed_checks(self.failed) if check.message]
        text = "\n".join(messages) or self.failed.feedback
        for criterion in filter(None, map(str.strip, self.task.expect)):
            text = text.replace(criterion, "[the criterion]")
        return text


def request(task: Task) -> str:
    """The prompt, after any conversation that led to it."""
    if not task.history:
        return task.prompt.strip()
    turns = [f"[{turn.role}] {turn.text}" for turn in task.history]
    return "\n".join([*turns, f"[user] {task.prompt.strip()}"])


def transcript(result: TrialResult, limit: int) -> str:
    """At most `limit` characters. Long entries are cut first, so that every step stays in view."""
    if any(check.kind == "forbidden" for check in _failed_checks(result)):
        return "[not shown: the agent read a forbidden file, which may hold the answers]"
    entries = list(_entries(result)) or ["[nothing]"]
    longest = max(_fair_share([len(entry) + 1 for entry in entries], limit) - 1, _SHORTEST_ENTRY)
    return clip("\n".join(clip(entry, longest) for entry in entries), limit)


def _failed_checks(result: TrialResult) -> list[Check]:
    return [check for check in result.checks if check.passed is False]


def _entries(result: TrialResult) -> Iterator[str]:
    episode = result.episode
    if episode.activated is not None:
        yield f"[skills loaded] {', '.join(episode.activated) or 'none'}"
    steps = [step for step in episode.steps if step.kind != "user"]
    answer = Step("assistant", episode.answer)
    if episode.answer and answer not in steps:
        steps.append(answer)
    for step in steps:
        label = f"{step.kind.replace('_', ' ')} {step.tool}".strip()
        yield f"[{label}] {step.text.strip()}"
    for file in result.written[:_FILES_SHOWN]:
        content = "(binary)" if b"\0" in file.data else file.data.decode(errors="replace")
        yield f"[file written: {file.path}]\n{content.rstrip()}"


def _fair_share(sizes: Sequence[int], total: int) -> int:
    """The largest cap under which these sizes add up to no more than `total`."""
    for done, size in enumerate(sorted(sizes)):
        share = total // (len(sizes) - done)
        if size > share:
            return share
        total -= size
    return max(sizes)
