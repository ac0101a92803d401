"""A trial's checks, and the outcome that they add up to."""

import os
import re
import threading
from dataclasses import replace

from caliper_opt.agents.engines import open_model
from caliper_opt.errors import CaliperError, Faulted, Interrupted
from caliper_opt.grading.conduct import check_activation, check_forbidden
from caliper_opt.harness.stage import Stage
from caliper_opt.records.engines import Fault
from caliper_opt.records.trials import Check, Episode, TrialRequest, TrialResult
from caliper_opt.redaction import clip, redact


def code_checks(stage: Stage, episode: Episode) -> list[Check]:
    """Every check but the judge's, on the episode as it was before redaction and cuts."""
    request, task = stage.request, stage.request.task
    if episode.failure:
        return [Check("agent", False, episode.failure)]
    checks = []
    if any(step.kind == "tool_call" for step in episode.steps):
        private = [re.escape(p) for p in request.isolation.hidden if os.path.isfile(p)]  # noqa: PTH113
        forbidden = check_forbidden([*request.conditions.forbidden_files, *private], episode.steps)
        checks += [] if forbidden.passed else [forbidden]
    if task.activates is not None:
        installed = [skill.name for skill in (*request.neighbours, request.skill) if skill]
        checks.append(check_activation(task.activates, installed, episode))
    if task.assertion:
        checks.append(stage.check_assertion(episode))
    return checks


def score(request: TrialRequest, trial: TrialResult, stop: threading.Event) -> TrialResult:
    """Add the judge's verdicts. A failed check decides; else one without a verdict is an error."""
    if trial.fault:
        return trial
    if request.task.expect and not _has_failed(trial):
        trial = _judged(request, trial, stop)
    if _has_failed(trial):
        feedback = "\n".join(check.message for check in trial.checks if check.passed is False)
        return replace(trial, status="fail", feedback=feedback, fault=None, awaits_judge=False)
    for check in trial.checks:
        if check.passed is None and check.kind != "judge":
            return errored(
                replace(trial, awaits_judge=False), Faulted(Fault("task", check.message))
            )
    return trial if trial.fault else replace(trial, status="pass", feedback="")


def errored(trial: TrialResult, error: Exception) -> TrialResult:
    if isinstance(error, Faulted):
        fault, trial = error.fault, replace(trial, usage=trial.usage + error.usage)
    elif isinstance(error, CaliperError):
        fault = Fault("fatal", str(error))
    else:
        fault = Fault("transient", f"The trial could not run: {type(error).__name__}: {error}")
    fault = replace(fault, message=clip(redact(fault.message), 2000))
    return replace(trial, status="error", feedback=fault.message, fault=fault)


def _has_failed(trial: TrialResult) -> bool:
    return any(check.passed is False for check in trial.checks)


def _judged(request: TrialRequest, trial: TrialResult, stop: threading.Event) -> TrialResult:
    """With a verdict on each criterion that has none, up to the first that fails."""
    from caliper_opt.grading.judge import Judge

    settled = [check for check in trial.checks if check.kind != "judge" or check.passed is not None]
    trial, judge = replace(trial, checks=tuple(settled)), None
    for criterion in dict.fromkeys(request.task.expect):
        if any(check.criterion == criterion for check in settled):
            continue
        try:
            judge = judge or Judge(
                open_model(request.judge, request.isolation, stop), request, trial
            )
            check, usage = judge.grade(criterion)
        except Interrupted:
            raise
        except Exception as error:
            trial = errored(trial, error)
            check = Check("judge", None, trial.feedback, criterion)
            return replace(trial, checks=(*trial.checks, check), awaits_judge=True)
        trial = replace(trial, checks=(*trial.checks, check), usage=trial.usage + usage)
        if not check.passed:
            break
    return trial
