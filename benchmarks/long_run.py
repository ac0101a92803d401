"""Memory and time per trial over a long `run`, with a stub agent whose answer is 50 kB.

python benchmarks/long_run.py [TRIALS]
"""

import sqlite3
import sys
import tempfile
import time
from pathlib import Path

import psutil
from stub_project import COMMAND, start, write_program, write_skill

TASKS = 20
PARTS = 10


def main(trials: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        agent = write_program(folder / "agent", "head -c 37000 /dev/urandom | base64")
        suite = write_skill(folder, TASKS, "assert len(answer) > 49000")
        process = start(folder, COMMAND, "run", suite, "-m", f"cmd:{agent}", "-k", trials // TASKS)
        samples = _watch(psutil.Process(process.pid))
        if process.wait():
            raise SystemExit((folder / "log").read_text())
        database = sqlite3.connect(folder / "runs/caliper-opt.db")
        ends = [row[0] for row in database.execute("select time from records where kind = 'trial'")]
    print(f"{'trials':>8}{'wall ms each':>14}{'own CPU ms each':>17}{'MB':>6}")
    size = len(ends) // PARTS
    for last in range(size, len(ends) + 1, size):
        began, ended = ends[last - size], ends[last - 1]
        part = [sample for sample in samples if began <= sample[0] <= ended]
        wall = (ended - began) / size
        cpu = wall * (part[-1][1] - part[0][1]) / (part[-1][0] - part[0][0])
        print(f"{last:8}{1000 * wall:14.1f}{1000 * cpu:17.1f}{max(s[2] for s in part):6.0f}")
    print(f"Peak: {max(sample[2] for sample in samples):.0f} MB")


def _watch(process: psutil.Process) -> list[tuple[float, float, float]]:
    samples = []
    while process.status() != psutil.STATUS_ZOMBIE:
        samples.append((time.time(), sum(process.cpu_times()[:2]), process.memory_info().rss / 1e6))
        time.sleep(0.1)
    return samples


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000)
