"""Whether a finished measurement should fail a build."""

from collections.abc import Iterable

from caliper_opt.errors import CannotRun
from caliper_opt.records.evidence import Measurement
from caliper_opt.records.runs import Ending, Record, Run
from caliper_opt.records.trials import Trial
from caliper_opt.stats.gates import below_pass_rate, regressed

GATE_FAILED = 3


def failed_gate_of(run: Run, ending: Ending) -> str:
    """Why the run's gate failed; empty if it has none, or if it held."""
    measured, minimum = ending.result, run.settings.min_pass_rate
    if not isinstance(measured, Measurement) or measured.scores[-1].pass_rate is None:
        return ""
    if minimum is not None and below_pass_rate(measured.scores[-1], minimum):
        return f"the pass rate is shown to be under {minimum * 100:g}%."
    if run.settings.fail_on_regression and regressed(paired := measured.differences[-1]):
        if paired.interval is None:
            return "no pair of trials could be compared."
        return f"{paired.after} is shown to be worse than {paired.before}."
    return ""


def unscored(ending: Ending, records: Iterable[Record] = ()) -> CannotRun | None:
    """A pass rate that leaves out a task must not look like a clean result."""
    if not isinstance(ending.result, Measurement):
        return None
    tallies = [each for score in ending.result.scores for each in score.tallies]
    missing = list(dict.fromkeys(task for task, tally in tallies if not tally.scored))
    if not missing:
        return None
    more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
    reasons = (r.feedback for r in records if isinstance(r, Trial) and r.task == missing[0])
    names = ", ".join(missing[:5])
    return CannotRun(f"No trial was scored for: {names}{more}. {next(reasons, '')}".strip())
