"""Where a skill has failed, from the stored runs of its suite."""

from collections.abc import Iterator
from itertools import islice

from caliper_opt.authoring.commission import Miss
from caliper_opt.records.runs import Run
from caliper_opt.records.tasks import Suite
from caliper_opt.records.trials import Trial
from caliper_opt.redaction import clip
from caliper_opt.search.holdout import searched
from caliper_opt.store import queries
from caliper_opt.store.store import Store

RECENT_RUNS = 10
MOST_MISSES = 8


def recent_runs(store: Store, suite: Suite) -> Iterator[Run]:
    """The latest first."""
    return islice((r for r in reversed(store.runs()) if r.suite_path == suite.path), RECENT_RUNS)


def misses(store: Store, suite: Suite, version: str) -> tuple[Miss, ...]:
    """From the latest run of this version, or else of the skill as it then was. Worst first."""
    runs = list(recent_runs(store, suite))
    prompts = {task.name: task.prompt for task in searched(suite.tasks)}
    for run, tried in [*((r, version) for r in runs), *((r, r.original) for r in runs)]:
        tallies = queries.tallies_of(store, run.id, tried) if tried else {}
        if not any(tally.scored for tally in tallies.values()):
            continue
        failed = {
            record.task: record
            for record in store.records(run.id)
            if isinstance(record, Trial) and record.version == tried and record.status == "fail"
        }
        worst = sorted(
            (trial for task, trial in failed.items() if task in prompts),
            key=lambda trial: tallies[trial.task].passed / tallies[trial.task].scored,
        )
        return tuple(_miss(store, trial, prompts[trial.task]) for trial in worst[:MOST_MISSES])
    return ()


def _miss(store: Store, trial: Trial, prompt: str) -> Miss:
    answer = store.result(trial.id).episode.answer
    return Miss(clip(prompt, 1000), clip(answer, 1000), clip(trial.feedback, 600))
