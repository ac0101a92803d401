"""What a run learns of its proposer: which kinds of edit it writes, and which tasks defeat it."""

from collections.abc import Iterable, Sequence

import numpy as np

from caliper_opt.records.proposals import Goal
from caliper_opt.records.skills import Edit
from caliper_opt.search.priors import HELPS, INERT, IS_USEFUL, Floats, kind_prior

PRIOR_EDITS = 40  # the prior on kinds counts as so many edits
GRIPS = np.array([0.02, 0.35, 1.0])  # the share of its usual success that it has with one task
HIT = 0.5  # the chance that an edit helps a task that it names, with full grip
GRIP_PRIOR = np.array([0.15, 0.25, 0.6])


class Experience:
    def __init__(self, tasks: int, goal: Goal) -> None:
        # Cuts and additions fare differently, so each has its own record.
        self._kinds = {cuts: PRIOR_EDITS * kind_prior(goal) for cuts in (False, True)}
        self._grips = np.tile(GRIP_PRIOR, (tasks, 1))

    def grip(self) -> Floats:
        """By task. It sinks towards zero where edit after edit has failed."""
        return np.asarray(self._grips @ GRIPS)

    def yielding(self) -> Floats:
        """By task: the chance that it moves at all when an edit should help it."""
        return np.asarray(np.minimum(1, self.grip() / (GRIP_PRIOR @ GRIPS)))

    def kind_prior(
        self, edit: Edit, named: Sequence[int], kept: Iterable[tuple[Edit, Floats]]
    ) -> Floats:
        """`kept` has each kept edit with its likely kind, as only dropped ones are on record."""
        alike = (kinds for other, kinds in kept if _cuts(other) == _cuts(edit))
        usual = sum(alike, self._kinds[_cuts(edit)])
        usual, grip = usual / usual.sum(), self._grip_on(named)
        idle = usual * ~IS_USEFUL
        return np.asarray(grip * usual + (1 - grip) * idle / idle.sum())

    def learn_kind(self, edit: Edit, named: Sequence[int], kinds: Floats) -> None:
        """An idle edit for a task that defeats the proposer says nothing of its other edits."""
        seen, grip = self._kinds[_cuts(edit)], self._grip_on(named)
        idle = grip * seen[~IS_USEFUL].sum() / seen.sum()
        seen += kinds * np.where(IS_USEFUL, 1, idle / (idle + 1 - grip))

    def learn_grip(self, tasks: Sequence[int], evidence: Floats) -> None:
        """`evidence` is the likelihood of each effect, on tasks that an edit was meant to mend."""
        hits = GRIPS * HIT
        support = np.outer(evidence[:, HELPS], hits) + np.outer(evidence[:, INERT], 1 - hits)
        grips = self._grips[tasks] * support
        self._grips[tasks] = grips / grips.sum(axis=1, keepdims=True)

    def forgive(self, changed: Floats) -> None:
        """A task that an edit has helped now fails in other ways, if at all."""
        self._grips += changed[:, None] * (GRIP_PRIOR - self._grips)

    def _grip_on(self, named: Sequence[int]) -> float:
        return float(self.grip()[named].mean() if named else GRIP_PRIOR @ GRIPS)


def _cuts(edit: Edit) -> bool:
    return len(edit.new) < len(edit.old)
