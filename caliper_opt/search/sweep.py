"""k trials of every task for each arm: the scheduler of `run` and `compare`."""

from collections.abc import Sequence

from caliper_opt.records.evidence import Arm, Difference, Measurement, Plan, Score
from caliper_opt.search.blocks import PlanRunner, interleave
from caliper_opt.stats.scores import difference, score


class Sweep(PlanRunner):
    def __init__(self, arms: Sequence[Arm], tasks: Sequence[str], k: int, seed: int) -> None:
        slots = interleave(dict.fromkeys(tasks, k), len(arms), seed)
        super().__init__(Plan("measure", tuple(arms), slots))
        self._tasks = tasks
        self._k = k

    def measurement(self) -> Measurement:
        """Each arm's score, and each later arm against arm 0."""
        arms = range(len(self.plan.arms))
        return Measurement(tuple(map(self._score, arms)), tuple(map(self._difference, arms[1:])))

    def _score(self, index: int) -> Score:
        arm = self.plan.arms[index]
        version = arm.version.skill.id if arm.version else None
        return score(arm.label, version, self.tallies(self._tasks, index), self._k)

    def _difference(self, index: int) -> Difference:
        first, arm = self.plan.arms[0], self.plan.arms[index]
        # Arms with the same skill are there to compare two models.
        counts = self.paired(self._tasks, index, one_model=first.version != arm.version)
        return difference(first.label, arm.label, counts)
