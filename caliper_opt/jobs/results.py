"""What the Python API returns."""

from dataclasses import dataclass

from caliper_opt.records.evidence import (
    Conclusion,
    Difference,
    Interval,
    Measurement,
    Tally,
    Transfer,
    Verdict,
)
from caliper_opt.records.runs import Ending


@dataclass(frozen=True)
class Result:
    """Of `optimize` and `improve`."""

    verdict: Verdict
    transfer: Transfer
    reason: str
    skill: str  # the text to use: `best` if it was confirmed, else the original
    best: str
    gain: float | None  # of `best` over the original; None if nothing was tested
    interval: Interval | None
    trials: int
    cost: float
    run: str  # its id, if it was stored
    conclusion: Conclusion  # the counts for each task, and every file of both versions

    def __repr__(self) -> str:
        shown = ("verdict", "transfer", "gain", "interval", "trials", "cost", "run")
        return f"Result({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


@dataclass(frozen=True)
class Evaluation:
    """Of `evaluate`."""

    pass_rate: float | None
    interval: Interval | None
    pass_at_k: float | None
    pass_all_k: float | None
    tasks: dict[str, Tally]
    over_baseline: Difference | None
    trials: int
    cost: float
    run: str


def result_of(run_id: str, ending: Ending) -> Result:
    found = ending.result
    assert isinstance(found, Conclusion)
    recommended = found.best if found.verdict == "improved" else found.original
    return Result(
        verdict=found.verdict,
        transfer=found.transfer,
        reason=found.reason,
        skill=recommended.skill.text,
        best=found.best.skill.text,
        gain=found.gain,
        interval=found.interval,
        trials=ending.spend.trials,
        cost=ending.spend.cost,
        run=run_id,
        conclusion=found,
    )


def evaluation_of(run_id: str, ending: Ending) -> Evaluation:
    measured = ending.result
    assert isinstance(measured, Measurement)
    score = measured.scores[-1]
    return Evaluation(
        pass_rate=score.pass_rate,
        interval=score.interval,
        pass_at_k=score.pass_at_k,
        pass_all_k=score.pass_all_k,
        tasks=dict(score.tallies),
        over_baseline=measured.differences[-1] if measured.differences else None,
        trials=ending.spend.trials,
        cost=ending.spend.cost,
        run=run_id,
    )
