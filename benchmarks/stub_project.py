"""A project with a stub agent, for timing the harness without a model."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("caliper-opt"))
SKILL = "---\nname: jobs\ndescription: Does the jobs. Use for any job.\n---\n\nDo the job.\n"


@dataclass(frozen=True)
class Timing:
    wall: float
    peak_mb: float


def write_program(path: Path, script: str) -> Path:
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def write_skill(folder: Path, tasks: int, assertion: str) -> Path:
    """Returns the suite."""
    skill = folder / "jobs"
    skill.mkdir(exist_ok=True)
    (skill / "SKILL.md").write_text(SKILL)
    listed = [{"name": f"t{n}", "prompt": f"Do job {n}", "assert": assertion} for n in range(tasks)]
    suite = skill / "jobs.eval.yaml"
    suite.write_text(json.dumps({"skills": ["SKILL.md"], "tasks": listed}, indent=1))
    return suite


def start(folder: Path, *command: object) -> subprocess.Popen[bytes]:
    """In an environment of its own, so that no engine of this machine is found."""
    (folder / "home").mkdir(exist_ok=True)
    env = {"PATH": "/usr/bin:/bin", "HOME": f"{folder}/home"}
    with (folder / "log").open("w") as log:
        return subprocess.Popen(
            list(map(str, command)), cwd=folder, env=env, stdout=log, stderr=log
        )


def timed(folder: Path, *command: object) -> Timing:
    began = time.perf_counter()
    _, status, usage = os.wait4(start(folder, *command).pid, 0)
    if status:
        raise SystemExit(f"{command} failed:\n{(folder / 'log').read_text()[-2000:]}")
    return Timing(time.perf_counter() - began, usage.ru_maxrss / 1024)
