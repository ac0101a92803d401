"""How the pool and whatever chooses its work talk to each other: ask and tell."""

from dataclasses import dataclass
from typing import Protocol

from caliper_opt.records.evidence import Decision, Plan
from caliper_opt.records.proposals import Brief
from caliper_opt.records.runs import Note, Record
from caliper_opt.records.trials import TrialOrder


@dataclass(frozen=True, slots=True)
class Room:
    """What the tightest limit still allows, in trials, once the work in flight is paid for."""

    trials: float
    proposal_price: float  # 0 until a proposal has been seen, or if no limit counts proposals
    workers: int


class Scheduler(Protocol):
    """Its state is a function of the records told, so a resume is a replay of the stored ones."""

    def ask(self, room: Room) -> TrialOrder | Brief | Decision | Plan | Note | None:
        """The next step. Called whenever a worker is free.

        A Decision, Plan or Note is stored and told back before the next ask. An order or a brief
        is in flight until its final record is told. None means "wait for what is in flight", and
        with nothing in flight it ends the run. So does work that `room` cannot pay for.
        """

    def tell(self, record: Record) -> None:
        """Take in a stored record. In a replay nothing has been asked, and nothing is in flight."""
