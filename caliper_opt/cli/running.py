"""Takes runs from launch to printed result. Loaded only by commands that run trials."""

import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from caliper_opt.cli.endings import Reporter
from caliper_opt.jobs.batches import execute_batch
from caliper_opt.jobs.choices import Choices
from caliper_opt.jobs.launching import Launch, store_launch
from caliper_opt.jobs.signals import interrupt, on_stop_signals
from caliper_opt.records.runs import Run
from caliper_opt.store.store import Store
from caliper_opt.suite.finding import NoSuite, Subject, resolve
from caliper_opt.views.live import LiveWatcher


def find_subject(
    target: Path, spec: Path | None, skill: str | None, choices: Choices, may_ask: bool
) -> Subject:
    """For a skill with no suite, offer to draft one."""
    try:
        return resolve(target, spec, skill)
    except NoSuite:
        from caliper_opt.cli.drafting import offer_init

        if not (may_ask and offer_init(target, choices)):
            raise
    return resolve(target, spec, skill)


def run_launch(launch: Launch, choices: Choices, reporter: Reporter) -> None:
    with Store(choices.runs_dir) as store:
        run_stored(store, [store_launch(store, launch)], reporter)


def run_stored(store: Store, runs: Sequence[Run], reporter: Reporter, ask: bool = False) -> None:
    watcher = LiveWatcher(_go_on if ask else None)
    for finish in execute_batch(store, runs, watcher):
        reporter.finish(store, finish)
    reporter.close()


def at_a_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def agree(question: str) -> bool:
    try:
        return typer.confirm(question, default=True, err=True)
    except typer.Abort:
        return False


def _go_on() -> bool:
    with on_stop_signals(interrupt):
        return agree("Go on?")
