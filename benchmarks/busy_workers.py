"""The share of time that 16 workers are busy over a whole search, in the arena's simulated worlds.

Trials sleep from 0.1 to 1 s, and a proposal as long as three average trials.
"""

import math
import random
import sys
import threading
import time
from pathlib import Path

from caliper_opt import Brief, Edit, Outcome, Proposal, optimize

sys.path.insert(0, str(Path(__file__).with_name("arena")))
from world import Scenario, World

WORKERS = 16
FASTEST, SLOWEST = 0.1, 1.0


def busy_share(scenario: Scenario, limit: str, seed: int = 1) -> float:
    world, lock, dice, slept = World(scenario, seed), threading.Lock(), random.Random(seed), []
    world.overdraft = math.inf  # `max_trials` does not count proposals, as the world does

    def work(seconds: float) -> None:
        time.sleep(seconds)
        slept.append(seconds)

    def run_trial(skill: str, task: str) -> Outcome:
        work(dice.uniform(FASTEST, SLOWEST))
        with lock:
            return Outcome(*world.trial(skill, task))

    def propose(brief: Brief) -> Proposal:
        work(3 * (FASTEST + SLOWEST) / 2)
        with lock:
            edits = world.propose(
                brief.skill, [f.feedback for f in brief.failures], brief.max_edits
            )
        return Proposal(
            [Edit(edit.old, edit.new, edit.tasks) for edit in edits], world.proposal_cost
        )

    began = time.perf_counter()
    optimize(
        skill=world.skill,
        tasks=world.tasks,
        run_trial=run_trial,
        propose=propose,
        workers=WORKERS,
        seed=seed,
        **{limit: world.budget},
    )
    return sum(slept) / (WORKERS * (time.perf_counter() - began))


if __name__ == "__main__":
    for tasks, budget in ((6, 400), (20, 1000)):
        for limit in ("max_trials", "max_cost"):
            share = busy_share(Scenario("", tasks, budget), limit)
            print(f"{tasks} tasks, {limit}={budget}: {share:.0%}")
