"""For the goal "shorter": does what is left of the skill still beat having none?"""

import math
from collections.abc import Sequence
from dataclasses import replace

from caliper_opt.records.evidence import Conclusion, PairedCounts
from caliper_opt.search.rounds import Round
from caliper_opt.stats.scores import difference

TRIALS = 15  # about; this is advice, and no part of the verdict


def no_skill_round(tasks: Sequence[str]) -> Round[None]:
    sample = tasks[:: max(1, len(tasks) // TRIALS)]
    return Round(None, sample, k=math.ceil(TRIALS / max(1, len(sample))))


def against_no_skill(conclusion: Conclusion, bare: Round[None]) -> Conclusion:
    counts = [
        PairedCounts(pair.task, bare.tally(pair.task), pair.after)
        for pair in conclusion.counts
        if pair.task in bare.trials
    ]
    lead = difference("no skill", "candidate", counts)
    if lead.estimate is None or lead.interval is None:
        return conclusion
    reason = conclusion.reason
    if lead.interval[0] <= 0:
        reason += (
            f" It does not clearly beat having no skill ({100 * lead.estimate:+.0f} points), "
            "so this suite may not need the skill at all."
        )
    return replace(conclusion, reason=reason, over_no_skill=lead)
