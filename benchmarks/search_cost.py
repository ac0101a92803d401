"""CPU and memory that `optimize()` itself uses, in the arena's simulated world.

    python benchmarks/search_cost.py [--tasks 20] [--trials 2000] [--seeds 3]

The time that the world takes to answer is left out.
"""

import argparse
import resource
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).with_name("arena")))

from world import Scenario, World

from caliper_opt import Edit, Outcome, Proposal, optimize


def run(tasks: int, budget: int, seed: int) -> str:
    world = World(Scenario("cost", tasks, budget), seed)
    in_world = 0.0

    def timed(function, *args):
        nonlocal in_world
        start = time.process_time()
        answer = function(*args)
        in_world += time.process_time() - start
        return answer

    def propose(brief):
        feedback = [failure.feedback for failure in brief.failures]
        edits = timed(world.propose, brief.skill, feedback, brief.max_edits)
        return Proposal([Edit(e.old, e.new, e.tasks) for e in edits], world.proposal_cost)

    start = time.process_time()
    result = optimize(
        skill=world.skill,
        tasks=world.tasks,
        run_trial=lambda skill, task: Outcome(*timed(world.trial, skill, task)),
        propose=propose,
        max_cost=budget,
        seed=seed,
    )
    seconds = time.process_time() - start - in_world
    gain = world.truth(result.skill)[0] - world.truth(world.skill)[0]
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"{result.trials} trials, {1000 * seconds / result.trials:.2f} ms each, "
        f"peak {megabytes:.0f} MB, {result.verdict}, true gain {100 * gain:.1f} points"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=20)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    run(3, 100, 0)  # so that imports are not timed
    for seed in range(args.seeds):
        print(run(args.tasks, args.trials, seed))
