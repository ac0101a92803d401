"""How often the interval lies above zero, by simulation: the table in docs/method.md.

python benchmarks/power.py
"""

import numpy as np

from caliper_opt.records.evidence import PairedCounts, Tally
from caliper_opt.stats.intervals import mean_gain

RUNS = 4000
TASKS = 5
BETTER = 0.7  # every task's pass rate on the better side
GAPS = (0.0, 0.1, 0.2, 0.3)


def share_shown(gap: float, k: int) -> float:
    draws = np.random.default_rng(0).binomial(k, [BETTER - gap, BETTER], (RUNS, TASKS, 2))
    runs = (
        [PairedCounts("", Tally(a, k - a), Tally(b, k - b)) for a, b in run]
        for run in draws.tolist()
    )
    return float(np.mean([mean_gain(counts).interval[0] > 0 for counts in runs]))


if __name__ == "__main__":
    for k in (3, 5, 10, 20, 40):
        shares = " | ".join(f"{share_shown(gap, k):.1%}" for gap in GAPS)
        print(f"| {k} | {2 * TASKS * k} | {shares} |")
