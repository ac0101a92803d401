"""The edits of one run: which may be tried, which are kept, and what came of the rest."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from caliper_opt.errors import InvalidEdit
from caliper_opt.records.evidence import Decision, PairedCounts, Tally
from caliper_opt.records.proposals import Tried, VettedProposal
from caliper_opt.records.skills import Version, VettedEdit
from caliper_opt.skill.editor import Editor

FATES_SHOWN = 20
BARREN_PROPOSALS = 5  # in a row, before the search gives up


class EditBook:
    def __init__(self, editor: Editor) -> None:
        self.original = self.best = editor.original
        self.edits: dict[str, VettedEdit] = {}  # the usable ones, in the order proposed
        self.proposals = 0
        self._editor = editor
        self._places: dict[str, int] = {}
        self._changes: set[tuple[str, str, str]] = set()
        self._fates: dict[str, Tried] = {}
        self._last_fruitful = 0
        self._compose = lru_cache(maxsize=128)(self._compose_afresh)

    @property
    def is_barren(self) -> bool:
        return self.proposals - self._last_fruitful >= BARREN_PROPOSALS

    def add(self, proposal: VettedProposal) -> list[VettedEdit]:
        """Take in a proposal, and return its edits that are valid and new."""
        self.proposals += 1
        fresh = []
        for vetted in proposal.edits:
            change = (vetted.edit.file, vetted.edit.old.strip(), vetted.edit.new.strip())
            if vetted.problem:
                self._note(vetted, f"invalid: {vetted.problem}")
            elif change not in self._changes:
                self._changes.add(change)
                self._places[vetted.id] = len(self._places)
                self.edits[vetted.id] = vetted
                self._note(vetted, "being tried")
                fresh.append(vetted)
        if any(self.compose([*self.best.edits, vetted.id]) for vetted in fresh):
            self._last_fruitful = self.proposals
        return fresh

    def decide(self, decision: Decision) -> None:
        self.best = decision.after
        fate = "kept" if decision.kept else "dropped"
        for id in decision.edits:
            self._note(self.edits[id], f"{fate}: {decision.reason}")

    def compose(self, ids: Iterable[str]) -> Version | None:
        """The original with these edits, or None if they do not apply cleanly together."""
        return self._compose(tuple(sorted(ids, key=self._places.__getitem__)))

    def quoted(self, ids: Iterable[str]) -> set[str]:
        return {task for id in ids for task in self.edits[id].quotes}

    def tried(self) -> tuple[Tried, ...]:
        return tuple(self._fates.values())

    def _compose_afresh(self, ids: tuple[str, ...]) -> Version | None:
        try:
            return self._editor.compose([self.edits[id] for id in ids])
        except InvalidEdit:
            return None

    def _note(self, vetted: VettedEdit, fate: str) -> None:
        self._fates.pop(vetted.id, None)
        self._fates[vetted.id] = Tried(vetted.edit, fate)
        if len(self._fates) > FATES_SHOWN:
            del self._fates[next(iter(self._fates))]


def describe(counts: Sequence[PairedCounts]) -> str:
    """Such as "5/6 passed with it, 2/7 without"."""
    with_it = _passes([pair.after for pair in counts])
    return f"{with_it} passed with it, {_passes([pair.before for pair in counts])} without"


def _passes(tallies: Sequence[Tally]) -> str:
    return f"{sum(each.passed for each in tallies)}/{sum(each.scored for each in tallies)}"
