"""Lay out a plan's trials in interleaved blocks, hand them out, and count what comes back."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from caliper_opt.records.evidence import PairedCounts, Plan, Tally
from caliper_opt.records.runs import Record
from caliper_opt.records.scheduling import Room
from caliper_opt.records.trials import Status, Trial, TrialOrder


def interleave(blocks: Mapping[str, int], arms: int, seed: int) -> tuple[tuple[str, int], ...]:
    """Slots for so many blocks of each task.

    Each task's blocks are spread evenly over the plan, and every task has its first before any
    has its second, so a plan that is cut short is still a fair sample.
    """
    dice = random.Random(seed)
    places = sorted(
        (index > 0, (index + dice.random()) / count, task)
        for task, count in blocks.items()
        for index in range(count)
    )
    return tuple((task, arm) for *_, task in places for arm in dice.sample(range(arms), arms))


def tally(statuses: Iterable[Status], errors: int = 0) -> Tally:
    counts = Counter(statuses)
    return Tally(counts["pass"], counts["fail"], errors)


class PlanRunner:
    """A Scheduler for a fixed plan. A stored plan, once told, replaces the one it was given."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._stored = False
        self._next_slot = 0
        self._finished: dict[int, tuple[Status, str]] = {}  # by slot: status and model
        self._errors: Counter[tuple[str, int]] = Counter()  # by task and arm

    def ask(self, room: Room) -> TrialOrder | Plan | None:
        if not self._stored:
            return self.plan
        while self._next_slot in self._finished:
            self._next_slot += 1
        if self._next_slot == len(self.plan.slots) or room.trials < 1:
            return None
        slot, self._next_slot = self._next_slot, self._next_slot + 1
        task, arm = self.plan.slots[slot]
        return TrialOrder(self.plan.arms[arm].version, task, self.plan.phase, arm, slot)

    def tell(self, record: Record) -> None:
        if isinstance(record, Plan):
            self.plan, self._stored = record, True
        elif isinstance(record, Trial) and record.slot is not None:
            self._errors[record.task, record.arm] += record.status == "error"
            if record.final:
                self._finished.setdefault(record.slot, (record.status, record.model))

    def unfinished(self) -> int:
        return len(self.plan.slots) - len(self._finished)

    def tallies(self, tasks: Sequence[str], arm: int) -> dict[str, Tally]:
        """Every finished trial of one arm."""
        return self._count(tasks, arm, self._finished)

    def paired(self, tasks: Sequence[str], arm: int, one_model: bool) -> tuple[PairedCounts, ...]:
        """One arm against arm 0, over the blocks in which both were scored."""
        width = len(self.plan.arms)
        slots: list[int] = []
        for start in range(0, len(self.plan.slots), width):
            pair = [s for s in range(start, start + width) if self.plan.slots[s][1] in (0, arm)]
            if self._is_pair(pair, one_model):
                slots += pair
        before, after = self._count(tasks, 0, slots), self._count(tasks, arm, slots)
        return tuple(PairedCounts(task, before[task], after[task]) for task in tasks)

    def _is_pair(self, slots: Sequence[int], one_model: bool) -> bool:
        results = [self._finished.get(slot, ("error", "")) for slot in slots]
        # A trial that timed out names no model, and must still count as a fail.
        models = {model for _, model in results if model}
        scored = all(status != "error" for status, _ in results)
        return scored and not (one_model and len(models) > 1)

    def _count(self, tasks: Sequence[str], arm: int, slots: Iterable[int]) -> dict[str, Tally]:
        statuses: dict[tuple[str, int], list[Status]] = {}
        for slot in slots:
            statuses.setdefault(self.plan.slots[slot], []).append(self._finished[slot][0])
        return {
            task: tally(statuses.get((task, arm), ()), self._errors[task, arm]) for task in tasks
        }
