"""Small projects on disk, and trials of them with `cmd:` programs."""

import sys
import threading
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from caliper_opt.harness.preflight import prepare
from caliper_opt.harness.requests import request_for
from caliper_opt.harness.trial import run_trial
from caliper_opt.prompts import load_prompts
from caliper_opt.records.engines import Engine
from caliper_opt.records.runs import Settings, Snapshot
from caliper_opt.records.skills import File, Skill, Version
from caliper_opt.records.tasks import Assertion, Conditions, Suite, Task
from caliper_opt.records.trials import Isolation, TrialOrder
from caliper_opt.sandbox.boxes import sandbox_problem

_PROBLEM = sandbox_problem() if sys.platform == "linux" else "bubblewrap is for Linux"
needs_bubblewrap = pytest.mark.skipif(bool(_PROBLEM), reason=_PROBLEM)
with_and_without_sandbox = pytest.mark.parametrize(
    "sandbox",
    [pytest.param(True, marks=needs_bubblewrap, id="sandbox"), pytest.param(False, id="bare")],
)

SKILL_TEXT = (
    "---\nname: demo\ndescription: Does the demo task.\n---\n\nAlways answer in one line.\n"
)
SKILL = Skill("demo", (File("SKILL.md", SKILL_TEXT.encode()),))


def program(path, script, interpreter="/bin/sh"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{interpreter}\n{script}\n")
    path.chmod(0o755)
    return path


def task(assertion=None, prompt="Go.", **fields):
    if isinstance(assertion, str):
        assertion = Assertion(assertion)
    return Task(fields.pop("name", "t"), prompt, assertion=assertion, **fields)


def processes_with(word):
    """Those whose command line holds a word that the test made up."""
    listed = psutil.process_iter(["cmdline"])
    return [process for process in listed if word in " ".join(process.info["cmdline"] or ())]


class Project:
    """A suite in `folder/project`, with an agent and a judge that are shell scripts."""

    def __init__(self, folder, sandbox=True):
        self.folder, self.suite_dir = folder, folder / "project"
        self.suite_dir.mkdir(parents=True, exist_ok=True)
        self.suite_file = self.suite_dir / "demo.eval.yaml"
        self.suite_file.write_text("the checks")
        self.isolation = Isolation(str(folder / "scratch"), (str(self.suite_file),), sandbox)
        self.warnings = []
        self.stop = threading.Event()

    def prepared(self, tasks, agent="echo hello", judge="exit 1", skill=SKILL, **conditions):
        conditions = Conditions(**{"spec_dir": str(self.suite_dir), **conditions})
        suite = Suite(
            str(self.suite_file), tuple(tasks), conditions, private=(str(self.suite_file),)
        )
        agent, judge = self.engine("agent", agent), self.engine("judge", judge)
        settings = Settings((agent,), judge, judge, timeout=60)
        snapshot = Snapshot(suite, skill, (), load_prompts())
        return prepare(snapshot, settings, self.isolation, self.warnings.append), settings

    def engine(self, name, script):
        if isinstance(script, Engine):
            return script
        path = script if isinstance(script, Path) else program(self.folder / "bin" / name, script)
        return Engine("cmd", str(path))

    def request(self, task, *scripts, **options):
        snapshot, settings = self.prepared([task], *scripts, **options)
        order = TrialOrder(Version(snapshot.skill), task.name, "measure")
        return request_for(snapshot, settings, self.isolation, order)

    def run(self, task, *scripts, **options):
        return run_trial(self.request(task, *scripts, **options), self.stop)

    def unchecked(self, task, *scripts):
        """A request that preflight has not seen."""
        return replace(
            self.request(replace(task, assertion=None, drafted=False), *scripts), task=task
        )
