"""What one kind of work has cost so far, and how it has fared."""

from dataclasses import dataclass

from caliper_opt.records.proposals import VettedProposal
from caliper_opt.records.trials import Trial


@dataclass
class Prices:
    """Failed attempts add to the price of those that work."""

    finished: int = 0
    attempts: int = 0
    total: float = 0.0
    dearest: float = 0.0
    longest: float = 0.0  # seconds
    faults: int = 0  # in a row
    last_fault: str = ""

    def add(self, record: Trial | VettedProposal, fault: str | None) -> None:
        self.attempts += 1
        self.total += record.cost
        self.dearest = max(self.dearest, record.cost)
        self.faults = 0 if fault is None else self.faults + 1
        if fault is not None:
            self.last_fault = fault
            return
        self.finished += 1
        if record.cost:  # a trial that timed out may report none
            self.longest = max(self.longest, record.seconds)

    @property
    def mean(self) -> float:
        return self.total / max(self.finished, 1)

    @property
    def cautious(self) -> float:
        """A price to plan with: the mean if costs are steady, and more if they vary."""
        return self.mean + max(self.dearest - self.mean, 0) / 10
