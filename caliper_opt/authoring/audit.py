"""`audit`: the free checks, a stored run with and without the skill, and then the probes."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from caliper_opt.authoring import judge_agreement, paid_checks
from caliper_opt.authoring.bench import Bench
from caliper_opt.authoring.findings import Finding
from caliper_opt.authoring.free_checks import free_findings
from caliper_opt.authoring.gradings import grade_all
from caliper_opt.authoring.judge_agreement import JudgeReport
from caliper_opt.errors import CaliperError, CannotRun
from caliper_opt.jobs.choices import Choices
from caliper_opt.jobs.execution import execute
from caliper_opt.jobs.launching import Launch, store_launch
from caliper_opt.jobs.measuring import draft_run, only_tasks
from caliper_opt.jobs.watching import Watcher
from caliper_opt.jobs.workspace import isolated
from caliper_opt.records.runs import Limits, Run, Spend
from caliper_opt.records.tasks import Suite
from caliper_opt.records.trials import Trial
from caliper_opt.store.store import Store
from caliper_opt.suite.finding import Subject

NO_ENGINE = {"model": "cmd:none", "judge_model": None, "proposer_model": None, "max_cost": None}


@dataclass
class Audit:
    suite: Suite
    findings: list[Finding] = field(default_factory=list)
    run: Run | None = None  # None if only the free checks were made
    spend: Spend = Spend()
    judge: JudgeReport | None = None
    stopped: CaliperError | None = None  # why the paid checks are not complete

    def add(self, findings: Sequence[Finding]) -> None:
        """A task that doing nothing passes will pass anything, which is not worth saying again."""
        known = {(finding.task, finding.kind) for finding in self.findings}
        for finding in findings:
            if known.isdisjoint({(finding.task, finding.kind), (finding.task, "passes-idle")}):
                known.add((finding.task, finding.kind))
                self.findings.append(finding)
        places = {task.name: place for place, task in enumerate(self.suite.tasks)}
        self.findings.sort(key=lambda finding: places[finding.task])


def free_audit(subject: Subject, choices: Choices) -> Audit:
    launch = draft_run(subject, choices.model_copy(update=NO_ENGINE))
    with _bench(launch, choices) as bench:
        ready = bench.prepared(subject.suite.tasks)
        found = free_findings(ready.snapshot, ready.settings, ready.isolation, ready.stop, True)
    audit = Audit(subject.suite)
    audit.add(found)
    return audit


def full_audit(subject: Subject, choices: Choices, watcher: Watcher) -> Audit:
    audit = free_audit(subject, choices)
    broken = {finding.task for finding in audit.findings if finding.kind == "broken"}
    sound = [task.name for task in subject.suite.tasks if task.name not in broken]
    if not sound:
        return audit
    launch = draft_run(only_tasks(subject, sound), choices, baseline=bool(subject.skill))
    with Store(choices.runs_dir) as store:
        audit.run = store_launch(store, launch)
        finish = execute(store, audit.run, watcher)
        audit.stopped = finish.stopped
        audit.spend = finish.ending.spend if finish.ending else audit.spend
        if not finish.stopped:
            snapshot = store.snapshot(audit.run.id)
            assert snapshot
            with _bench(replace(launch, snapshot=snapshot), choices) as bench:
                _examine(audit, bench, store, _final_trials(store, audit.run))
    return audit


@contextmanager
def _bench(launch: Launch, choices: Choices) -> Iterator[Bench]:
    with isolated(launch.run, launch.snapshot, choices.runs_dir) as isolation:
        yield Bench(launch.snapshot, launch.run.settings, isolation, threading.Event())


def _final_trials(store: Store, run: Run) -> dict[str, list[Trial]]:
    by_task = defaultdict(list)
    for record in store.records(run.id):
        if isinstance(record, Trial) and record.final:
            by_task[record.task].append(record)
    return by_task


def _examine(audit: Audit, bench: Bench, store: Store, trials: dict[str, list[Trial]]) -> None:
    tasks, has_baseline = bench.snapshot.suite.tasks, len(bench.snapshot.arms) > 1
    passable = paid_checks.passed_in_searches(store, audit.suite)
    found = filter(
        None, (paid_checks.trial_finding(t, trials[t.name], has_baseline) for t in tasks)
    )
    measured = [f for f in found if f.kind != "never-passes" or f.task not in passable]

    weak = {finding.task for finding in audit.findings if finding.kind != "duplicate"}
    unproven = [task for task in tasks if task.name not in weak]
    probes = [p for t in unproven for p in paid_checks.probes(bench, store, t, trials[t.name])]
    scored = [trial for each in trials.values() for trial in each if trial.status != "error"]
    repeats = list(judge_agreement.repeats(bench, store, scored))
    graded = grade_all(
        [*(repeat.grading for repeat in repeats), *(probe.grading for probe in probes)],
        _left(bench.settings.limits, audit.spend),
        bench.settings.workers,
        bench.stop,
    )
    results = graded.results
    opinions = [(repeat, results[i]) for i, repeat in enumerate(repeats) if i in results]
    passed = {index - len(repeats) for index in results if results[index].status == "pass"}
    fooled = [probe.finding for index, probe in enumerate(probes) if index in passed]
    audit.add([*fooled, *measured, *judge_agreement.unsteady_findings(opinions)])
    audit.judge = judge_agreement.judge_report(opinions) if opinions else None
    audit.spend = replace(audit.spend, cost=audit.spend.cost + graded.cost)
    audit.stopped = graded.stopped
    if untried := [task.name for task in tasks if not trials[task.name]]:
        audit.stopped = CannotRun(f"A limit was reached before `{untried[0]}` was tried.")


def _left(limits: Limits, spend: Spend) -> Limits:
    """No agent runs in a probe, so the limit on trials does not count them."""
    return Limits(
        cost=limits.cost and limits.cost - spend.cost,
        seconds=limits.seconds and limits.seconds - spend.seconds,
        until=limits.until,
    )
