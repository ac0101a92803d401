"""When the adaptive search keeps or drops an edit."""

import numpy as np

from caliper_opt.records.evidence import Decision
from caliper_opt.records.skills import Version
from caliper_opt.search.edits import describe
from caliper_opt.search.ledger import Ledger
from caliper_opt.stats.intervals import ALPHA, critical_z

KEEP_ODDS = 4.5  # good over ill, to keep an edit while trials on it are still worth running
UNKEEP_ODDS = 0.65  # the same, to take a kept edit out again
LEAST_PASSES = 2  # no edit is kept on its promise alone
GIVE_UP = 0.3  # share of the bar; edits wait under the bar, since it falls as the skill improves
MOST_WAITING = 10


def next_decision(ledger: Ledger, bar: float) -> Decision | None:
    found = ledger.appraisal
    odds, uses = (found.good / found.ill).tolist(), found.use_on_edit.tolist()
    for place in np.argsort(found.ill - found.good).tolist():
        if decision := _decide(ledger, place, odds[place], uses[place], bar):
            return decision
    if len(waiting := ledger.waiting()) > MOST_WAITING:
        return _drop(ledger, min(waiting, key=uses.__getitem__), "others promise more")
    return None


def closing_decision(ledger: Ledger) -> Decision | None:
    """No more trials will come, so each edit goes the way that it leans."""
    if decision := next_decision(ledger, bar=np.inf):
        return decision
    waiting = ledger.waiting()
    return _drop(ledger, waiting[0], "the search ended first") if waiting else None


def _decide(ledger: Ledger, place: int, odds: float, use: float, bar: float) -> Decision | None:
    entry, settled = ledger.entries[place], use < bar
    if entry.kept:
        # It stays while another kept edit builds on its text.
        if odds < (1 if settled else UNKEEP_ODDS) and (after := ledger.switched(place)):
            return _record(ledger, place, False, after, "no longer worth its place")
        return None
    if undone := ledger.book.undone_by(entry.vetted):
        return _drop(ledger, place, f"it only takes back edit {undone}, which is judged again")
    if not (after := ledger.switched(place)):
        return _drop(ledger, place, "it does not fit with the edits that are kept")
    if entry.passes >= LEAST_PASSES and odds > (1 if settled else KEEP_ODDS):
        return _record(ledger, place, True, after, "")
    if odds < 1 and use <= GIVE_UP * bar:
        return _drop(ledger, place, "" if entry.trials else "too little to gain for a trial")
    return None


def _drop(ledger: Ledger, place: int, why: str) -> Decision:
    return _record(ledger, place, False, ledger.book.best, why)


def _record(ledger: Ledger, place: int, kept: bool, after: Version, why: str) -> Decision:
    entry, counts = ledger.entries[place], ledger.counts(place)
    named = [pair for pair in counts if pair.task in entry.vetted.edit.tasks]
    others = [pair for pair in counts if pair.task not in entry.vetted.edit.tasks]
    parts = [why]
    for label, pairs in (("on its tasks ", named), ("elsewhere " if named else "", others)):
        if any(pair.after.scored for pair in pairs):
            parts.append(label + describe(pairs))
    gain, doubt = ledger.gain(place)
    reach = critical_z(ALPHA) * doubt
    interval = (max(-1.0, gain - reach), min(1.0, gain + reach))
    reason = "; ".join(filter(None, parts))
    return Decision((entry.id,), kept, reason, counts, gain, interval, ledger.book.best, after)
