"""Stores each record of a run, and only then lets it be used."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

from caliper_opt.records.runs import Note, Record
from caliper_opt.records.skills import Version
from caliper_opt.records.trials import Trial, TrialOrder, TrialResult

if TYPE_CHECKING:
    from caliper_opt.store.store import Store

Listener = Callable[[Record], None]


class Journal:
    def __init__(
        self, listeners: Sequence[Listener], store: "Store | None" = None, run_id: str = ""
    ) -> None:
        self._listeners = list(listeners)
        self._store = store
        self._run_id = run_id
        self._models: dict[int, str] = {}
        self._unfinished: dict[Hashable, str] = {}

    def listen(self, listener: Listener) -> None:
        self._listeners.append(listener)

    def replay(self) -> None:
        for record in self._store.records(self._run_id) if self._store else ():
            if isinstance(record, Trial):
                self._remember(record)
            self._tell(record)

    def add(self, record: Record) -> None:
        if self._store:
            self._store.add(self._run_id, record)
        self._tell(record)

    def add_trial(self, trial: Trial, result: TrialResult, version: Version | None) -> None:
        if self._store:
            self._store.add_trial(self._run_id, trial, result, version)
        self._tell(trial)
        if trial.model and trial.status != "error":
            earlier = self._models.get(trial.arm, trial.model)
            self._models[trial.arm] = trial.model
            if earlier != trial.model:
                text = f"The model that answers changed from {earlier} to {trial.model}."
                self.add(Note(text, "warning"))

    def unjudged(self, order: TrialOrder) -> TrialResult | None:
        """An episode for this order that was paid for before a resume, and never judged."""
        if not (self._store and self._unfinished):
            return None
        version = order.version.skill.id if order.version else None
        trial_id = self._unfinished.pop((order.phase, order.task, version, order.slot), None)
        result = self._store.result(trial_id) if trial_id else None
        return result if result and result.awaits_judge else None

    def _remember(self, trial: Trial) -> None:
        order = (trial.phase, trial.task, trial.version, trial.slot)
        if trial.final:
            self._unfinished.pop(order, None)
        else:
            self._unfinished[order] = trial.id
        if trial.model and trial.status != "error":
            self._models[trial.arm] = trial.model

    def _tell(self, record: Record) -> None:
        for listener in self._listeners:
            listener(record)
