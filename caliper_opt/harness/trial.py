"""One trial, from its request to its result."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from caliper_opt.agents.base import Assignment
from caliper_opt.agents.engines import open_agent
from caliper_opt.errors import Faulted, Interrupted
from caliper_opt.harness import outputs
from caliper_opt.harness.scoring import code_checks, errored, score
from caliper_opt.harness.stage import Stage, staged
from caliper_opt.records.engines import Fault, Usage
from caliper_opt.records.skills import File
from caliper_opt.records.trials import Episode, TrialRequest, TrialResult
from caliper_opt.redaction import Redactor, clip
from caliper_opt.sandbox.files import remove, write_file

Act = Callable[[Stage], Episode]


def run_trial(request: TrialRequest, stop: threading.Event) -> TrialResult:
    """One attempt. Raises Interrupted; anything else that goes wrong is in the result."""
    return score(request, _play(request, _act, stop), stop)


def judge_again(request: TrialRequest, earlier: TrialResult, stop: threading.Event) -> TrialResult:
    """Ask the judge what it left open. The agent does not run."""
    return score(request, replace(earlier, usage=Usage(), fault=None, awaits_judge=False), stop)


def grade_episode(
    request: TrialRequest,
    episode: Episode,
    written: Sequence[File],
    stop: threading.Event,
    removed: Sequence[str] = (),
) -> TrialResult:
    """Run `setup`, then grade as if an agent had done this."""

    def replay(stage: Stage) -> Episode:
        for name in removed:
            remove(stage.box.place(name))
        for file in written:
            write_file(stage.box.place(file.path), file)
        return episode

    played = _play(request, replay, stop)
    return score(request, replace(played, usage=Usage()), stop)


def regrade(request: TrialRequest, earlier: TrialResult, stop: threading.Event) -> TrialResult:
    """Apply the request's checks afresh to a stored trial."""
    if missing := _not_stored(request, earlier):
        fault = Fault("task", f"This trial cannot be graded again: {missing}.")
        return errored(TrialResult("error", episode=earlier.episode), Faulted(fault))
    episode, written = earlier.episode, earlier.written
    return grade_episode(request, episode, written, stop, earlier.removed)


def _not_stored(request: TrialRequest, earlier: TrialResult) -> str:
    if earlier.episode == Episode() and not earlier.checks:
        return "the agent did not finish, so no answer was stored"
    if request.task.assertion is None:
        return ""
    source = request.task.assertion.source
    unused = [] if "transcript" in source or "steps" in source else ["the transcript "]
    unused += [] if "answer" in source else ["the answer "]
    return "; ".join(note for note in earlier.omitted if not note.startswith(tuple(unused)))


def _play(request: TrialRequest, act: Act, stop: threading.Event) -> TrialResult:
    """All that happens in the box. The result is not yet scored, unless it is an error."""
    usage = Usage()
    try:
        with staged(request, stop) as stage:
            before = outputs.listing(stage.box)
            episode = act(stage)
            usage, redactor = episode.usage, Redactor()  # after the agent has registered its keys
            changes = outputs.changes(stage.box, before, redactor)
            checks = code_checks(stage, episode)
    except Interrupted:
        raise
    except Exception as error:  # a run of hours must outlive one bad trial
        return errored(TrialResult("error", usage=usage), error)
    kept, omitted = outputs.stored_episode(episode, redactor)
    return TrialResult(
        "error",
        episode=kept,
        checks=tuple(replace(c, message=clip(redactor.text(c.message), 2000)) for c in checks),
        written=changes.written,
        usage=usage,
        removed=changes.removed,
        omitted=(*omitted, *changes.omitted),
    )


def _act(stage: Stage) -> Episode:
    request, agent = stage.request, open_agent(stage.request.agent)
    # Preflight has asked this too, but on a cluster it asked on another machine.
    if (
        request.isolation.sandbox
        and not stage.box.isolated
        and agent.gives_shell(request.conditions)
    ):
        message = "This machine has no sandbox, so the agent gets a shell only with --no-sandbox."
        raise Faulted(Fault("fatal", message))
    assignment = Assignment(
        request.task,
        request.skill,
        request.neighbours,
        request.conditions,
        request.prompts,
        request.task.timeout or request.timeout,
        stage.box.stop,
        allow_accounts=request.isolation.allow_accounts,
        under_test=request.under_test,
    )
    return agent.act(assignment, stage.box)
