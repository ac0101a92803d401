"""CPU time of one trial with an assertion, beside Caliper's, with the same stub agent.

    python benchmarks/trial_cost.py PATH_TO_CALIPER

Linux only. The cost is the slope between a short and a long run, so start-up is not in it.
"""

import contextlib
import ctypes
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SHORT, LONG, REPEATS = 10, 110, 3
PR_SET_CHILD_SUBREAPER = 36
REPLY = {
    "type": "message_end",
    "message": {"role": "assistant", "content": [{"type": "text", "text": "done"}]},
}
TASK = {"name": "a", "prompt": "Write ok.", "assert": "assert open('out').read() == 'ok'"}
FILES = {
    "agent": f"#!/bin/sh\nprintf ok > out\necho '{json.dumps(REPLY)}'\n",
    "demo/SKILL.md": "---\nname: demo\ndescription: Writes ok.\n---\nWrite ok.\n",
    "demo.eval.yaml": json.dumps({"skills": ["demo/SKILL.md"], "tasks": [TASK]}),
}


def cpu_seconds(command: list[str], folder: Path) -> float:
    env = {"PATH": "/usr/bin:/bin", "HOME": f"{folder}/home", "PI_CLI_PATH": f"{folder}/agent"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode or "100" not in done.stdout:
        sys.exit(f"{command} did not pass its trials:\n{done.stdout}{done.stderr}")
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            pass
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def milliseconds_a_trial(command: list[str], folder: Path) -> float:
    short, long = (cpu_seconds([*command, "--k", str(k)], folder) for k in (SHORT, LONG))
    return 1000 * (long - short) / (LONG - SHORT)


def main(caliper: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that orphans are counted
    ours = [sys.executable, "-m", "caliper_opt", "run", "demo.eval.yaml", "--model", "cmd:./agent"]
    commands = {
        "Caliper": [str(Path(caliper).absolute()), "run", "demo.eval.yaml", "--model", "pi"],
        "caliper-opt": ours,
        "caliper-opt --no-sandbox": [*ours, "--no-sandbox"],
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ("demo", "home"):
            (folder / part).mkdir()
        for path, text in FILES.items():
            (folder / path).write_text(text)
        (folder / "agent").chmod(0o755)
        rounds = [
            [milliseconds_a_trial(c, folder) for c in commands.values()] for _ in range(REPEATS)
        ]
    for label, costs in zip(commands, zip(*rounds, strict=True), strict=True):
        print(f"{label}: {statistics.median(costs):.1f} ms ({min(costs):.1f} to {max(costs):.1f})")


if __name__ == "__main__":
    main(sys.argv[1])
