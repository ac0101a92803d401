"""What a run is about to do, and how far it has come."""

from collections.abc import Sequence

from caliper_opt.jobs.progress import Outlook, Progress
from caliper_opt.records.runs import Limits, Note, Run
from caliper_opt.views import numbers

PHASES = {"measure": "measuring", "search": "searching", "confirm": "confirming"}


def opening(progress: Progress, resumed: bool = False) -> str:
    run = progress.run
    agents = " and ".join(map(str, run.settings.agents))
    start = "Resuming run" if resumed else "Run"
    return f"{start} {run.id}: {run.skill_name} on {agents}{limits_phrase(progress.budget.limits)}."


def limits_phrase(limits: Limits) -> str:
    parts = (
        limits.trials and numbers.count(limits.trials, "trial"),
        limits.cost and numbers.dollars(limits.cost),
        limits.seconds and numbers.duration(limits.seconds),
        limits.until and f"until {numbers.moment(limits.until)}",
    )
    given = ", ".join(part for part in parts if part)
    return f" (limits: {given})" if given else ""


def outlook_sentences(outlook: Outlook, run: Run) -> str:
    if outlook.trials is None:
        return "Plan: the first few trials will show how many the limits pay for."
    size = f"Plan: up to {numbers.count(outlook.trials, 'trial')}"
    if outlook.cost is not None and outlook.seconds is not None:
        cost = f"{numbers.dollars(outlook.cost)} and " if outlook.cost else ""
        time = numbers.duration(outlook.seconds)
        size += f", about {cost}{time} going by the first {outlook.priced_from}, plus proposals"
    if outlook.provable_gain is None:
        return f"{size}. That is too few to confirm a gain."
    what = "a margin" if run.settings.options.goal == "shorter" else "a gain"
    return f"{size}. That can confirm {what} of about {outlook.provable_gain * 100:.0f} points."


def progress_line(progress: Progress) -> str:
    spend, total = progress.budget.spend, progress.trials_in_all
    best = progress.best and f"best {numbers.short(progress.best)}"
    parts = (
        PHASES[progress.phase],
        f"{spend.trials:,}/{total:,} trials" if total else numbers.count(spend.trials, "trial"),
        spend.errors and numbers.count(spend.errors, "error"),
        spend.cost and numbers.dollars(spend.cost),
        numbers.duration(round(spend.seconds)),
        best and f"{best} ({numbers.count(progress.edits_on, 'edit')})",
    )
    return ", ".join(part for part in parts if part)


def dry_run(run: Run, tasks: int, notes: Sequence[Note], outlook: Outlook) -> str:
    settings = run.settings
    lines = (
        f"{run.skill_name}: {numbers.count(tasks, 'task')} from {run.suite_path}",
        f"Agent {settings.agents[0]}, judge {settings.judge}, proposer {settings.proposer}"
        f"{limits_phrase(settings.limits)}.",
        *(note.text for note in notes),
        outlook_sentences(outlook, run),
        "Nothing was spent. Cost and time are priced from the first trials of a real run.",
    )
    return "\n".join(lines)
