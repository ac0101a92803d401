"""Improve the branch-name example with the local model, once for each seed, and tabulate it.

    python benchmarks/local_example.py [--seeds 1 2 3 4] [--max-trials 150] [--runs-dir runs]

Each row is one run of the README's command, timed from outside, loading included.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "branch-name"
COLUMNS = (
    "Seed",
    "Verdict",
    "Pass rate",
    "Gain in points (90% interval)",
    "Transfer",
    "Trials",
    "Proposals",
    "Minutes",
    "Peak GB",
)


def improve(seed, max_trials, runs_dir):
    """The command's JSON, with the minutes and the memory that it took."""
    command = [sys.executable, "-m", "caliper_opt", "improve", str(EXAMPLE), "--model", "local"]
    command += [f"--max-trials={max_trials}", f"--seed={seed}", f"--runs-dir={runs_dir}", "--json"]
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output)
        while process.poll() is None:
            peak = max(peak, memory(process))
            time.sleep(0.5)
        if process.returncode:
            sys.exit(f"Seed {seed} ended with status {process.returncode}.")
        output.seek(0)
        return json.load(output) | {"minutes": (time.monotonic() - started) / 60, "peak": peak}


def memory(process):
    """Bytes resident in a process and its children, less files that the system can drop."""
    with suppress(psutil.Error):
        sizes = [each.memory_info() for each in (process, *process.children(recursive=True))]
        return sum(size.rss - getattr(size, "shared", 0) for size in sizes)
    return 0


def pass_rate(tasks, side):
    tallies = [task[side] for task in tasks if task[side]["passed"] + task[side]["failed"]]
    return sum(t["passed"] / (t["passed"] + t["failed"]) for t in tallies) / len(tallies)


def cells(seed, result):
    rates = gain = "not tested"
    if result["gain"] is not None:
        before, after = (pass_rate(result["tasks"], side) for side in ("before", "after"))
        low, high = (100 * end for end in result["interval"])
        rates = f"{before:.0%} to {after:.0%}"
        gain = f"{100 * result['gain']:+.0f} ({low:+.0f} to {high:+.0f})"
    counts = result["transfer"], result["trials"], result["proposals"]
    costs = f"{result['minutes']:.1f}", f"{result['peak'] / 1e9:.1f}"
    return seed, f"`{result['verdict']}`", rates, gain, *counts, *costs


def print_row(values):
    print("|", " | ".join(map(str, values)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4])
    parser.add_argument("--max-trials", type=int, default=150)
    parser.add_argument("--runs-dir", type=Path, default=Path("runs"))
    arguments = parser.parse_args()
    print_row(COLUMNS)
    print_row("---" for _ in COLUMNS)
    for seed in arguments.seeds:
        print_row(cells(seed, improve(seed, arguments.max_trials, arguments.runs_dir)))


if __name__ == "__main__":
    main()
