"""What a result says, in the same words for the terminal, Markdown and the report."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from caliper_opt.records.engines import Engine, Usage
from caliper_opt.records.evidence import (
    Conclusion,
    Difference,
    PairedCounts,
    Plan,
    Score,
    Tally,
)
from caliper_opt.records.proposals import VettedProposal
from caliper_opt.records.runs import Ending, Note, Record, Run, Spend
from caliper_opt.records.skills import Skill, Version
from caliper_opt.records.trials import Episode, Trial, TrialResult
from caliper_opt.views import numbers

CHARACTERS_PER_TOKEN = 4


def verdict_sentence(conclusion: Conclusion) -> str:
    return f"{_claim(conclusion)}; transfer to new tasks is {conclusion.transfer}."


def _claim(conclusion: Conclusion) -> str:
    interval = conclusion.interval
    if conclusion.verdict == "improved" and interval:
        least = f"at least {numbers.at_least(interval[0])} points"
        if conclusion.goal == "shorter":
            return f"Improved: {_saving(conclusion)} shorter, with a change in pass rate of {least}"
        return f"Improved: {least} on this suite"
    word = "Unconfirmed" if conclusion.verdict == "unconfirmed" else "No gain"
    if not has_candidate(conclusion):
        return f"{word}: no edit was kept"
    if interval is None:
        return f"{word}: the best version has no result from fresh trials"
    return f"{word}: {numbers.points_range(interval)} points on this suite"


def has_candidate(conclusion: Conclusion) -> bool:
    return conclusion.best.skill.id != conclusion.original.skill.id


def conclusion_facts(conclusion: Conclusion, ending: Ending) -> list[tuple[str, str]]:
    facts = []
    if conclusion.gain is not None:
        gain = numbers.effect(conclusion.gain, conclusion.interval, conclusion.confidence)
        trials = sum(pair.before.scored + pair.after.scored for pair in conclusion.counts)
        facts.append(("Gain", f"{gain}, from {numbers.count(trials, 'fresh trial')}"))
    if conclusion.transfer_gain is not None:
        gain = numbers.short_effect(conclusion.transfer_gain, conclusion.transfer_interval)
        facts.append(
            ("Transfer", f"{conclusion.transfer}: {gain} points on tasks kept from the search")
        )
    if conclusion.goal == "shorter" and has_candidate(conclusion):
        facts.append(("Size", _size_change(conclusion)))
    if conclusion.quoted:
        facts.append(("Left out", f"quoted by the skill: {', '.join(conclusion.quoted)}"))
    if conclusion.more_trials:
        facts.append(("To settle", f"about {numbers.count(conclusion.more_trials, 'more trial')}"))
    if ending.earlier_confirmations:
        earlier = numbers.count(ending.earlier_confirmations, "earlier confirmation")
        facts.append(("Tries", f"this original has had {earlier}; each is a chance of a lucky win"))
    return [*facts, ("Cost", spend_phrase(ending.spend))]


def tokens(skill: Skill) -> int:
    return sum(len(file.data) for file in skill.files) // CHARACTERS_PER_TOKEN


def tokens_saved(conclusion: Conclusion) -> int:
    return tokens(conclusion.original.skill) - tokens(conclusion.best.skill)


def _saving(conclusion: Conclusion) -> str:
    return f"about {numbers.count(tokens_saved(conclusion), 'token')}"


def _size_change(conclusion: Conclusion) -> str:
    before, after = (len(side.skill.text) for side in (conclusion.original, conclusion.best))
    return f"SKILL.md went from {before:,} to {after:,} characters; {_saving(conclusion)} saved"


def spend_phrase(spend: Spend) -> str:
    parts = [numbers.count(spend.trials, "trial")]
    if spend.errors:
        parts.append(f"{numbers.count(spend.errors, 'error')} (not scored)")
    if spend.proposals:
        parts.append(numbers.count(spend.proposals, "proposal"))
    if spend.cost:
        parts.append(numbers.dollars(spend.cost))
    return ", ".join([*parts, numbers.duration(spend.seconds)])


def rate_phrase(score: Score) -> str:
    if score.pass_rate is None:
        return "no trial could be scored"
    spread = f" (90% interval {numbers.rate_range(score.interval)})" if score.interval else ""
    return numbers.percent(score.pass_rate) + spread


def difference_sentence(difference: Difference) -> str:
    sides = f"{difference.after} against {difference.before}"
    if difference.estimate is None:
        return f"{sides}: no task was scored on both sides."
    return f"{sides}: {numbers.effect(difference.estimate, difference.interval)}."


def changed_sentence(difference: Difference) -> str:
    moves = {pair.task: movement(pair) for pair in difference.counts}
    names = ", ".join(f"{task} ({moves[task]})" for task in difference.changed)
    return f"Tasks that changed by more than chance: {names or 'none'}."


def movement(pair: PairedCounts) -> str:
    """Whether the counts rose or fell. It is no test: one flipped trial is enough."""
    shift = pair.after.passed * pair.before.scored - pair.before.passed * pair.after.scored
    return "rose" if shift > 0 else "fell" if shift < 0 else ""


def falls_first(counts: Iterable[PairedCounts]) -> list[PairedCounts]:
    return sorted(counts, key=lambda pair: ("fell", "rose", "").index(movement(pair)))


def movement_phrase(counts: Iterable[PairedCounts]) -> str:
    moves = [movement(pair) for pair in counts]
    return f"{moves.count('rose')} rose, {moves.count('fell')} fell, {moves.count('')} did not move"


class Remarks:
    """What a run's records add to its verdict. They are read once, as they may be a stream."""

    def __init__(self, records: Iterable[Record], best: Version | None = None) -> None:
        self.warnings: list[str] = []
        self.roles: dict[str, str] = {}
        kept = best.edits if best else ()
        for record in records:
            match record:
                case Note(kind="warning"):
                    self.warnings.append(record.text)
                case VettedProposal():
                    edits = (vetted for vetted in record.edits if vetted.id in kept)
                    self.warnings += [f"Edit {e.id}: {text}" for e in edits for text in e.warnings]
                case Plan():
                    self.roles = dict.fromkeys(record.held_out, "held out")
                    self.roles |= dict.fromkeys(record.variants, "variant")
        self.warnings = list(dict.fromkeys(self.warnings))


def command(words: str, runs_dir: Path | None) -> str:
    """A command to paste. It names the runs folder unless that is the usual one."""
    if runs_dir is None or runs_dir.resolve() == Path("runs").resolve():
        return f"caliper-opt {words}"
    return f"caliper-opt {words} --runs-dir {shlex.quote(str(runs_dir))}"


def next_steps(run_id: str, conclusion: Conclusion, runs_dir: Path | None) -> list[tuple[str, str]]:
    version = numbers.short(conclusion.best.skill.id)
    steps = [("Evidence", f"report {run_id}")]
    if conclusion.verdict == "improved":
        steps.append(("Take it", f"apply {version}"))
    elif conclusion.verdict == "unconfirmed" and has_candidate(conclusion):
        size = f" --max-trials {conclusion.more_trials}" if conclusion.more_trials else ""
        steps.append(("Test it", f"confirm {version}{size}"))
    return [(purpose, command(words, runs_dir)) for purpose, words in steps]


def task_remark(pair: PairedCounts, roles: Mapping[str, str]) -> str:
    errors = pair.before.errors, pair.after.errors
    remarks = [roles.get(pair.task, ""), f"errors: {errors[0]} and {errors[1]}" * any(errors)]
    return ", ".join(filter(None, remarks))


def score_rows(scores: Sequence[Score]) -> list[list[str]]:
    """One row for each task, with its passes in each arm."""
    arms = [dict(score.tallies) for score in scores]
    tasks = dict.fromkeys(task for arm in arms for task in arm)
    return [[task, *(_tally_cell(arm.get(task, Tally())) for arm in arms)] for task in tasks]


def _tally_cell(tally: Tally) -> str:
    errors = f"({numbers.count(tally.errors, 'error')}) " if tally.errors else ""
    return errors + numbers.passes(tally)


def rate_rows(scores: Sequence[Score]) -> list[list[str]]:
    k = scores[-1].k
    rows = [
        ["pass rate", *(numbers.percent(score.pass_rate) for score in scores)],
        ["90% interval", *(numbers.rate_range(s.interval) if s.interval else "-" for s in scores)],
        [f"pass@{k} (any of {k})", *(numbers.percent(score.pass_at_k) for score in scores)],
        [f"pass^{k} (all of {k})", *(numbers.percent(score.pass_all_k) for score in scores)],
    ]
    return rows if k > 1 else rows[:2]


def last_misses(records: Iterable[Record], arm: int) -> dict[str, Trial]:
    """For each task, the arm's last planned trial that failed, or else that ended in an error."""
    misses: dict[str, Trial] = {}
    for trial in records:
        if not isinstance(trial, Trial) or trial.phase == "search" or trial.arm != arm:
            continue
        if trial.status == "fail":
            misses[trial.task] = trial
        elif trial.status == "error" and trial.final:
            misses.setdefault(trial.task, trial)
    return misses


def near(path: str | Path) -> str:
    """Relative to the current folder, if it is inside that."""
    here = Path.cwd()
    return str(Path(path).relative_to(here) if Path(path).is_relative_to(here) else path)


def gist(text: str, width: int = 300) -> str:
    """On one line, and cut short if it is long."""
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width - 3]}..."


def run_facts(run: Run) -> list[tuple[str, str]]:
    settings = run.settings
    engines = [
        ("Agent", ", ".join(map(engine_name, settings.agents))),
        ("Judge", engine_name(settings.judge)),
    ]
    return [
        ("Skill", near(run.skill_path) if run.skill_path else run.skill_name),
        ("Suite", near(run.suite_path) if run.suite_path else ""),
        *engines,
        ("Proposer", engine_name(settings.proposer) if run.kind == "improve" else ""),
    ]


def engine_name(engine: Engine) -> str:
    return f"cmd:{near(engine.model)}" if engine.backend == "cmd" else str(engine)


def usage_phrase(usage: Usage, seconds: float) -> str:
    parts = [numbers.duration(seconds)]
    if usage.input_tokens or usage.output_tokens:
        parts.append(f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out")
    return ", ".join(parts + [numbers.dollars(usage.cost)] * bool(usage.cost))


def transcript(prompt: str, episode: Episode) -> list[tuple[str, str]]:
    """Who said what, from the task's prompt to the answer, whichever of them the steps hold."""
    speakers = {"user": "User", "assistant": "Agent", "tool_call": "Call", "tool_result": "Result"}
    turns = [
        (f"{speakers.get(step.kind, 'Standard error')} {step.tool}".strip(), step.text)
        for step in episode.steps
    ]
    if prompt and all(speaker != "User" for speaker, _ in turns):
        turns.insert(0, ("User", prompt))
    if episode.answer and ("Agent", episode.answer) not in turns:
        turns.append(("Agent", episode.answer))
    return turns


def check_rows(result: TrialResult) -> list[tuple[str, str, str]]:
    words = {True: "pass", False: "fail", None: "error"}
    return [
        (words[check.passed], check.kind, f"{check.criterion}\n{check.message}".strip())
        for check in result.checks
    ]
