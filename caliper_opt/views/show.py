"""`show`: one run, version, edit or trial in the terminal."""

from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from caliper_opt.jobs.stories import EditStory, RunStory, Story, TrialStory, VersionStory
from caliper_opt.records.runs import Note
from caliper_opt.skill.diffs import unified_diff
from caliper_opt.store.queries import EditSummary
from caliper_opt.views import edits, numbers, terminal, trials, wording
from caliper_opt.views.conclusion import print_conclusion, print_paired
from caliper_opt.views.measurement import print_measurement
from caliper_opt.views.terminal import heading, indented, styled, toned

MAX_NOT_KEPT = 200


def print_story(story: Story, runs_dir: Path) -> None:
    match story:
        case RunStory():
            _print_run(story, runs_dir)
        case VersionStory():
            _print_version(story)
        case EditStory():
            _print_edit(story)
        case TrialStory():
            _print_trial(story)


def _print_title(title: str, state: str, facts: Sequence[tuple[str, str]]) -> None:
    out = terminal.console()
    out.print(styled(title, "bold"), toned(state))
    out.print(terminal.labelled((label, text) for label, text in facts if text))


def _print_section(title: str, text: str, style: str = "") -> None:
    if text:
        terminal.console().print(heading(title), indented(text.rstrip(), style))


def _print_run(story: RunStory, runs_dir: Path) -> None:
    run = story.run
    facts = [("Started", numbers.moment(run.started)), *wording.run_facts(run)]
    _print_title(f"Run {run.id}: {run.kind}", "" if story.ending else "unfinished", facts)
    _print_edits(story.edits)
    if story.ending and story.conclusion:
        print_conclusion(run, story.ending, story.highlights, runs_dir)
    elif story.ending:
        print_measurement(run, story.ending, story.highlights, runs_dir)
    else:
        notes = [record.text for record in story.highlights if isinstance(record, Note)]
        _print_section("Latest notes", "\n".join(notes[-3:]))
        _print_section("So far", wording.spend_phrase(story.spend))
        terminal.print_commands([("Go on", wording.command(f"resume {run.id}", runs_dir))])


def _print_edits(summaries: Sequence[EditSummary]) -> None:
    if not summaries:
        return
    out = terminal.console()
    shown, rest = edits.abridged(summaries, MAX_NOT_KEPT)
    out.print(heading(f"Edits: {edits.fates_phrase(summaries)}"))
    out.print(indented(Text("\n").join(edits.edit_lines(shown, out.width - 2))))
    if rest:
        out.print(indented(f"and {len(rest)} more; --json has them all", "dim"))
    out.print(indented(edits.SEARCH_CAVEAT, "dim"))


def _print_version(story: VersionStory) -> None:
    out, skill = terminal.console(), story.version.skill
    is_original = skill.id == story.original.id
    state = "confirmed" if story.confirmation else "" if is_original else "unconfirmed"
    facts = [
        ("Skill", skill.name),
        ("Run", story.run.id),
        ("Made from", "" if is_original else numbers.short(story.original.id)),
        ("Files", ", ".join(file.path for file in skill.files)),
    ]
    _print_title(f"Version {skill.id}", state, facts)
    if is_original:
        _print_section(skill.files[0].path, skill.text)
    else:
        out.print("", terminal.diff_view(unified_diff(story.original, skill)))
    _print_edits(story.edits)
    if story.tallies:
        rows = ((task, numbers.passes(tally)) for task, tally in story.tallies.items())
        out.print(heading("Its trials in that run, the search's included"))
        out.print(indented(terminal.table(("task", "passed"), rows, numbers=1)))
    for run_id, conclusion in story.tests:
        _print_section(f"Verdict of run {run_id}", wording.verdict_sentence(conclusion))


def _print_edit(story: EditStory) -> None:
    out, summary, edit = terminal.console(), story.summary, story.vetted.edit
    facts = [("Run", summary.run), *edits.edit_facts(story)]
    _print_title(f"Edit {summary.id}", summary.fate, facts)
    if story.diff:
        out.print("", terminal.diff_view(story.diff))
    else:
        _print_section("It would replace", edit.old, "red")
        _print_section("With" if edit.old else "It would add", edit.new, "green")
    if story.failures:
        rows = ((styled(t.id, "cyan"), t.task, wording.gist(t.feedback)) for t in story.failures)
        out.print(heading("The failing trials that prompted it"))
        out.print(indented(terminal.table(("", "", ""), rows, fixed=1)))
    for decision in story.decisions:
        _print_section(edits.decision_title(decision, story), decision.reason)
        if decision.counts:
            print_paired(decision.counts, ("without", "with"), {})


def _print_trial(story: TrialStory) -> None:
    trial, result, episode = story.trial, story.result, story.result.episode
    loaded = "" if episode.activated is None else ", ".join(episode.activated) or "no skill"
    facts = [
        ("Task", trial.task),
        ("Run", f"{story.run}, phase {trial.phase}"),
        ("Version", numbers.short(trial.version) if trial.version else "without the skill"),
        ("Model", f"{episode.model} {episode.cli_version}".strip()),
        ("Loaded", loaded),
        ("Wrote", ", ".join(file.path for file in result.written)),
        ("Cost", trials.usage_phrase(result.usage, trial.seconds)),
    ]
    _print_title(f"Trial {trial.id}", trial.status, facts)
    out = terminal.console()
    for speaker, text in trials.transcript(story.prompt, episode):
        # Not indented, since laying out a long transcript takes rich many seconds.
        out.print(heading(speaker))
        out.file.write(terminal.plain(text).rstrip() + "\n")
    if result.checks:
        rows = [(toned(word), kind, text) for word, kind, text in trials.check_rows(result)]
        out.print(heading("Checks"), indented(terminal.table(("", "", ""), rows, fixed=2)))
    if result.fault or not result.checks:
        _print_section("Error, not scored" if result.fault else "Feedback", result.feedback)
