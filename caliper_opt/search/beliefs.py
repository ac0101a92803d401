"""What the trials so far say of each task's pass rate, and of each edit's effect on it.

The best version is the centre of a star. To *switch* an edit is to add it to the best version, or
to take it out if it is kept. For each task and edit there is a table of weights over the edit's
effect, the best version's rate, and the rate with the edit switched. Given the best version's
rate, the edits are taken to be independent; an edit's tasks are tied together by its kind.
`refresh` passes messages once around this graph (loopy belief propagation).

Axes, always in this order: t task, e edit, c kind, k effect, g rate, h rate after a switch.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from caliper_opt.search import priors
from caliper_opt.search.priors import HARMS, HELPS, RATES, Floats

GRID = len(RATES)
STEPS = RATES[None, :] - RATES[:, None]
STEP_POWERS = np.stack([STEPS**0, STEPS, STEPS**2])
RATE_POWERS = np.stack([RATES**0, RATES], axis=1)
TINY = 1e-12
PRIOR_TASKS = 10  # the prior on rates counts as so many tasks
OVERLAP = 0.15  # the chance that a newly kept edit leaves a waiting one nothing to mend on a task
SUPERSEDED = 0.65  # the same, for an edit that was kept earlier
BLAME = 8.0  # how much likelier the proposer is to take back an edit that does harm


@dataclass(frozen=True)
class Marginals:
    """All that `refresh` found. A step is the change in a task's rate when an edit is switched."""

    rates: Floats  # t g
    kinds: Floats  # e c
    effects: Floats  # t e k
    moments: Floats  # t e (step⁰, step¹, step²) k (rate⁰, rate¹), each given the effect
    evidence: Floats  # t e k: the likelihood of each effect
    kind_evidence: Floats  # t e c: the likelihood of each kind


class Beliefs:
    def __init__(self, tasks: int) -> None:
        self._named = np.zeros((tasks, 0, 1), dtype=bool)  # t e 1
        self._rates = np.tile(priors.RATE_PRIOR, (tasks, 1))  # t g: what no table accounts for
        self._original = np.tile(RATES, (tasks, 1))  # t g: the original's rate, given the best's
        self._tables: Floats = np.zeros((tasks, 0, 3, GRID, GRID))  # t e k g h
        self._sums = _sums(self._tables)  # t e power k g
        self._odds = np.zeros((tasks, 0, 3))  # t e k: what the edit's other tasks suggest
        self._kind_priors = np.zeros((0, len(priors.KINDS)))
        self._kept = np.zeros((0, 1), dtype=bool)  # e 1
        self._has_had_edits = False
        self.refresh()

    def add(self, named: Sequence[list[int]], kind_priors: Floats, yielding: Floats) -> None:
        """New last edits, not in the best version, each with the tasks that it names."""
        if not self._has_had_edits:
            likelihoods = self._rates / priors.RATE_PRIOR
            self._rates = _normalised(likelihoods * priors.suite_prior(likelihoods))
            self._has_had_edits = True
        is_named = np.zeros((len(self._rates), len(named), 1), dtype=bool)
        for edit, tasks in enumerate(named):
            is_named[tasks, edit] = True
        table = self._first_table(yielding)[:, None]
        tables = np.where(is_named[..., None, None], table * priors.WHEN_NAMED, table)
        odds = np.where(is_named, kind_priors @ priors.ON_NAMED, kind_priors @ priors.ON_OTHER)
        # An edit that has had no trial must say nothing of the rates.
        tables /= np.einsum("tek,tekgh->teg", odds, tables)[:, :, None, :, None]
        self._named = np.hstack([self._named, is_named])
        self._tables = np.hstack([self._tables, tables])
        self._sums = np.hstack([self._sums, _sums(tables)])
        self._odds = np.hstack([self._odds, odds])
        self._kept = np.vstack([self._kept, np.zeros((len(named), 1), dtype=bool)])
        self._kind_priors = np.vstack([self._kind_priors, kind_priors])

    def remove(self, edit: int) -> None:
        """Forget an edit, but not what its trials said of the best version."""
        self._rates = _normalised(self._rates * self._messages()[:, edit])
        self._named, self._tables, self._sums, self._odds = (
            np.delete(array, edit, axis=1)
            for array in (self._named, self._tables, self._sums, self._odds)
        )
        self._kind_priors = np.delete(self._kind_priors, edit, axis=0)
        self._kept = np.delete(self._kept, edit, axis=0)

    def observe(self, task: int, switched: Sequence[int], passed: bool) -> None:
        """One trial of the best version with some edits switched.

        Where there are several, each is updated as if the others took their expected steps.
        """
        steps = [self._expected_step(task, edit) for edit in switched]
        together = sum(steps, np.zeros(GRID))
        overall = _likelihood(RATES + together, passed)
        self._rates[task] = _normalised(self._rates[task] * overall)
        for edit, step in zip(switched, steps, strict=True):
            others = (together - step)[:, None]
            self._weigh(task, edit, _likelihood(RATES + others, passed) / overall[:, None])

    def blame(self, tasks: Sequence[int], edit: int) -> None:
        """The proposer read failures of these tasks, and asked to take this edit back."""
        weights = np.ones((3, 1, 1))
        weights[HARMS] = BLAME
        for task in tasks:
            self._weigh(task, edit, weights)

    def recentre(self, edit: int, added: bool) -> None:
        """The best version now has this edit switched."""
        messages = self._messages()
        without = _normalised(self._rates * messages.prod(axis=1)) / messages[:, edit]
        own = self._tables[:, edit] * without[:, None, :, None]
        joint = np.einsum("tk,tkgh->tgh", self._odds[:, edit], own) + TINY * np.eye(GRID)
        origins = joint / joint.sum(axis=1, keepdims=True)  # the old rate, given the new
        self._original = np.einsum("tg,tgh->th", self._original, origins)
        self._tables /= messages[:, :, None, :, None]
        for tables, origin in zip(self._tables, origins, strict=True):
            carry = (priors.CARRY * origin[:, None, :, None]).reshape(GRID**2, GRID**2)
            tables[:] = (tables.reshape(-1, GRID**2) @ carry).reshape(tables.shape)
        self._kept[edit] = added
        if added:
            self._overlap((origins * (STEPS > 0)).sum(axis=1))
        self._tables[:, edit] = own.swapaxes(2, 3)
        self._tables /= self._tables.max(axis=(2, 3, 4), keepdims=True)
        self._rates = np.ones_like(self._rates)
        self._sums = _sums(self._tables)

    def refresh(self) -> None:
        tasks, edits = self._odds.shape[:2]
        messages = self._messages()
        rates = _normalised(self._rates * messages.prod(axis=1))
        without = (rates[:, None] / messages)[..., None] * RATE_POWERS
        sums = (self._sums.reshape(tasks, edits, 9, GRID) @ without).reshape(tasks, edits, 3, 3, 2)
        evidence = sums[:, :, 0, :, 0] + TINY
        kind_evidence = self._by_kind(evidence)
        support = np.log(kind_evidence).sum(axis=0)
        kinds = _normalised(self._kind_priors * np.exp(support - support.max(1, keepdims=True)))
        odds = _normalised(self._by_effect(kinds / kind_evidence))
        # Kept edits' odds stay as they were. Otherwise a doubt about one would lower the rates,
        # which would cast doubt on the others, and so on round, with no trial to support it.
        self._odds = np.where(self._kept, self._odds, odds)
        moments = sums / evidence[:, :, None, :, None]
        effects = _normalised(odds * evidence)
        self.marginals = Marginals(rates, kinds, effects, moments, evidence, kind_evidence)

    def original_rates(self) -> Floats:
        return np.asarray(np.vecdot(self.marginals.rates, self._original))

    def given_kind(self, values: Floats) -> Floats:
        """t e k to t e c: from a mean given each effect to a mean given each kind."""
        return self._by_kind(self.marginals.evidence * values) / self.marginals.kind_evidence

    def jointly_with_effect(self, values: Floats) -> Floats:
        """t e c to t e k: the mean over kinds given each effect, times that effect's chance."""
        found = self.marginals
        return found.evidence * self._by_effect(found.kinds * values / found.kind_evidence)

    def _first_table(self, yielding: Floats) -> Floats:
        """t k g h. Where a task does not yield, help mostly leaves its rate as it is."""
        usual = PRIOR_TASKS * priors.RATE_PRIOR + self.marginals.rates.sum(axis=0)
        table = np.tile(priors.moves(_normalised(usual)), (len(yielding), 1, 1, 1))
        table[:, HELPS] += (1 - yielding[:, None, None]) * (np.eye(GRID) - table[:, HELPS])
        return table

    def _by_kind(self, values: Floats) -> Floats:
        return self._pick(values @ priors.ON_NAMED.T, values @ priors.ON_OTHER.T)

    def _by_effect(self, values: Floats) -> Floats:
        return self._pick(values @ priors.ON_NAMED, values @ priors.ON_OTHER)

    def _pick(self, if_named: Floats, otherwise: Floats) -> Floats:
        return np.asarray(np.where(self._named, if_named, otherwise))

    def _messages(self) -> Floats:
        """t e g: what each edit's trials say of the best version's rate."""
        return _normalised((self._odds[:, :, None] @ self._sums[:, :, 0])[:, :, 0]) + TINY

    def _expected_step(self, task: int, edit: int) -> Floats:
        mass, step, _ = self._odds[task, edit] @ self._sums[task, edit]
        return np.asarray(step / (mass + TINY))

    def _weigh(self, task: int, edit: int, weights: Floats) -> None:
        table = self._tables[task, edit]
        table *= weights
        table /= table.max()
        self._sums[task, edit] = _sums(table)

    def _overlap(self, rose: Floats) -> None:
        """Where the new edit helped, other edits that helped may have nothing left to mend."""
        helping = self._tables[:, :, HELPS]
        lost = helping * (rose[:, None] * np.where(self._kept, SUPERSEDED, OVERLAP))[..., None]
        helping += lost.sum(axis=3, keepdims=True) * np.eye(GRID) - lost


def _sums(tables: Floats) -> Floats:
    return np.asarray(np.einsum("...kgh,pgh->...pkg", tables, STEP_POWERS))


def _likelihood(rates: Floats, passed: bool) -> Floats:
    chance = np.minimum(np.maximum(rates, RATES[0]), RATES[-1])
    return np.asarray(chance if passed else 1 - chance)


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
