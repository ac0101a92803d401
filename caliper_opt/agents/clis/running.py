"""Running an agent CLI once in a box, and telling its own failures from its provider's."""

import re
import time
from pathlib import Path

from caliper_opt.agents.clis.base import Cli, Job, Login
from caliper_opt.agents.clis.mcp import server_paths
from caliper_opt.agents.clis.stream import Stream
from caliper_opt.agents.common import encode, timed_out
from caliper_opt.agents.launching import needed_paths, passed_variables
from caliper_opt.errors import Faulted
from caliper_opt.models.base import Overran, silence_limit
from caliper_opt.models.faults import went_silent
from caliper_opt.records.engines import Fault
from caliper_opt.records.trials import Step
from caliper_opt.redaction import clip
from caliper_opt.sandbox.base import Box, Command, Finished

_versions: dict[tuple[Path, float], str] = {}


def run_job(cli: Cli, job: Job, box: Box) -> Stream:
    """The finished stream. Raises Faulted unless the outcome is the agent's own doing."""
    login = cli.login(job.engine, renew=True)
    program, launch, stream = cli.executable(), cli.prepare(job, login, box), cli.stream(job)
    own_paths = needed_paths(program, box.path)
    deadline = time.monotonic() + job.timeout

    def is_late() -> bool:
        """Past the deadline, a CLI that waits on its provider is given time to show why."""
        return stream.last_progress > deadline or (
            bool(stream.running) and time.monotonic() > deadline
        )

    done = box.run(
        Command(
            [str(program), *launch.arguments],
            job.timeout + silence_limit(job.timeout),
            encode(job.prompt),
            {**passed_variables(), **launch.env, **login.env},
            [*own_paths, *launch.reveal, *server_paths(job.mcp, box.path)],
            on_line=stream.feed,
            should_end=is_late,
        )
    )
    late = is_late()
    stream.settle(box)
    if stream.error and not isinstance(stream.error, Overran):
        raise Faulted(_allowing_for_renewal(stream.error.fault, cli, job, login), stream.usage)
    stream.failure = _failure(job, stream, done, late)
    stream.version = stream.version or _version(program, own_paths, box)
    if done.stderr.strip():
        stream.steps.append(Step("stderr", done.stderr))
    return stream


def _failure(job: Job, stream: Stream, done: Finished, late: bool) -> str:
    if stream.error:
        return stream.error.fault.message
    if done.timed_out and not late and not stream.finished and stream.shows_progress:
        raise went_silent(str(job.engine), time.monotonic() - stream.last_progress, stream.usage)
    if late or (done.timed_out and not stream.finished):
        return timed_out(job.timeout)
    if stream.finished:
        return stream.failure
    message = f"{job.engine.backend} exited with status {done.code}. {clip(done.stderr, 600)}"
    if stream.running:  # one of the agent's own commands brought it down
        return message.strip()
    raise Faulted(Fault("transient", message.strip()), stream.usage)


def _allowing_for_renewal(fault: Fault, cli: Cli, job: Job, used: Login) -> Fault:
    """An access token that expired during the trial is no reason to stop the run."""
    if fault.kind == "fatal" and cli.login(job.engine, renew=True) != used:
        return Fault("transient", f"{fault.message} (The login has since been renewed.)")
    return fault


def _version(program: Path, reveal: list[Path], box: Box) -> str:
    build = program.resolve(), program.stat().st_mtime  # a CLI can be updated during a run
    if build not in _versions:
        done = box.run(Command([str(program), "--version"], timeout=60, reveal=reveal))
        _versions[build] = next(iter(re.findall(r"\d+\.\d+\S*", done.stdout)), "")
    return _versions[build]
