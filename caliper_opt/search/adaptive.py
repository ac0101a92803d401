"""The default search: many small edits, with each trial spent where it decides the most.

One number steers it. The *bar* is a share of what the first trial of a newly proposed edit has
lately been worth. While some trial is worth more than the bar it is run; when none is, new edits
are the better buy. An edit on which no trial is worth the bar any more is kept or dropped.
"""

import math
from collections.abc import Sequence

from caliper_opt.records.evidence import Decision
from caliper_opt.records.proposals import Brief, VettedProposal
from caliper_opt.records.runs import SearchOptions
from caliper_opt.records.scheduling import Room
from caliper_opt.records.skills import VettedEdit
from caliper_opt.records.tasks import Task
from caliper_opt.records.trials import Trial, TrialOrder
from caliper_opt.search.base import MAX_EDITS, Finished, Forecast
from caliper_opt.search.choosing import Chooser
from caliper_opt.search.deciding import closing_decision, next_decision
from caliper_opt.search.edits import EditBook
from caliper_opt.search.ledger import Ledger
from caliper_opt.stats.power import pair_noise

BAR = 0.15
BAR_MEMORY = 7  # proposals
JUDGING_TRIALS = 8  # about what it takes to judge one proposal's edits
UNCOUNTED_PRICE = 6  # in trials; a proposal that no limit counts still takes the user's time
TRIALS_WHILE_PROPOSING = 8  # for each worker; past that, waiting beats trials of little use
FLATTERY = 0.8  # the share of the search's own estimate that fresh trials tend to bear out
STALLED_TRIALS = 1500


class AdaptiveSearch:
    def __init__(self, book: EditBook, tasks: Sequence[Task], options: SearchOptions) -> None:
        self._book = book
        self._goal = options.goal
        self._ledger = Ledger(book, tasks, options)
        self._chooser = Chooser(self._ledger, options)
        self._finished: Finished | None = None
        self._fresh_use = 0.0
        self._fruitful = 0  # proposals
        self._trials = 0
        self._passes_in_a_row = 0  # of the best version
        self._record = (0.0, 0)  # the best version's highest worth so far, and the trials by then

    def ask(self, room: Room) -> TrialOrder | Brief | Decision | Finished | None:
        step = self._finished or self._reason_to_stop(room) or self._step(room)
        if not isinstance(step, Finished):
            return step
        self._finished = step
        return closing_decision(self._ledger) or step

    def tell_trial(self, trial: Trial) -> None:
        self._trials += 1
        if trial.edits == self._book.best.edits and trial.status != "error":
            self._passes_in_a_row = self._passes_in_a_row + 1 if trial.status == "pass" else 0
        self._chooser.tell_trial(trial)
        self._ledger.observe(trial)

    def tell_edits(self, proposal: VettedProposal, edits: list[VettedEdit]) -> None:
        self._chooser.tell_proposal()
        self._ledger.failures.wear(proposal.failures)
        if edits:
            self._ledger.add(edits)
            self._fruitful += 1
            use = float(self._ledger.appraisal.use_on_edit[-len(edits) :].max())
            self._fresh_use += (use - self._fresh_use) / min(BAR_MEMORY, self._fruitful)

    def tell_decision(self, decision: Decision) -> None:
        self._ledger.decide(decision.edits[0], decision.kept)
        if decision.kept and (worth := self._ledger.worth()) > self._record[0]:
            self._record = (worth, self._trials)

    def forecast(self) -> Forecast:
        ledger = self._ledger
        noise = map(pair_noise, ledger.original_rates(), ledger.appraisal.rates)
        return Forecast(FLATTERY * ledger.suite_gain(), dict(zip(ledger.names, noise, strict=True)))

    def _step(self, room: Room) -> TrialOrder | Brief | Decision | Finished | None:
        chooser, bar = self._chooser, self._bar(room)
        if decision := next_decision(self._ledger, bar):
            return decision
        if order := chooser.most_useful_trial(bar):
            return order
        if self._book.is_barren:
            return None if chooser.is_busy else Finished.BARREN
        if self._may_propose(room):
            return chooser.hunt_for_failure(needed_only=True) or self._brief()
        if chooser.briefs and chooser.since_brief > TRIALS_WHILE_PROPOSING * room.workers:
            return None
        return chooser.most_useful_trial(0.0) or chooser.hunt_for_failure(needed_only=False)

    def _bar(self, room: Room) -> float:
        price = room.proposal_price or UNCOUNTED_PRICE
        return BAR * self._fresh_use / (1 + price / JUDGING_TRIALS) if self._fruitful else math.inf

    def _may_propose(self, room: Room) -> bool:
        """Several workers need several briefs in flight, but never two with no trial between."""
        needed = room.proposal_price + (JUDGING_TRIALS if self._fruitful else 2)
        return (
            len(self._chooser.briefs) <= room.workers // 4
            and self._chooser.since_brief > 0
            and room.trials >= needed
        )

    def _brief(self) -> Brief:
        failures = self._chooser.failures_to_show()
        return Brief(self._book.best, failures, MAX_EDITS, self._book.tried(), self._goal)

    def _reason_to_stop(self, room: Room) -> Finished | None:
        tasks = len(self._ledger.names)
        # Having failed before, the skill must pass for longer to be believed.
        spotless = max(40, min(5 * tasks, tasks + 100)) * (2 if self._book.proposals else 1)
        if not self._ledger.usable.any():
            return Finished.UNSCORED
        if self._goal == "better" and self._passes_in_a_row >= spotless:
            return Finished.PERFECT
        if self._trials - self._record[1] > max(STALLED_TRIALS, 20 * tasks, self._record[1]):
            return Finished.STALLED
        if room.trials < 1:
            never_failed = self._passes_in_a_row == self._trials >= tasks
            return Finished.PERFECT if never_failed and self._goal == "better" else Finished.SPENT
        return None
