"""Commands that read past runs, and that bring a version into the user's files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from caliper_opt.cli.options import Json, RunsDir

if TYPE_CHECKING:
    from caliper_opt.jobs.applying import Applied
    from caliper_opt.store.store import Store

app = typer.Typer()

RECENT_RUNS = 20
SkillName = Annotated[str | None, typer.Argument(help="A skill's folder, SKILL.md or name.")]
Side = Annotated[str | None, typer.Argument(help="A version, a run or a skill's path.")]


@app.command()
def history(
    skill: SkillName = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"How many runs. [default: {RECENT_RUNS}; with --json, all]"),
    ] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> None:
    """List runs and versions, with the edits kept and dropped."""
    from caliper_opt.jobs import stories
    from caliper_opt.views.history import history_json, print_history

    with _open(runs_dir) as store:
        found = stories.history(store, skill, limit or (None if json else RECENT_RUNS))
    if json:
        _print_json(history_json(found))
    else:
        print_history(found)


@app.command()
def show(
    id: Annotated[
        str | None, typer.Argument(help="Its start is enough. [default: latest run]")
    ] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> None:
    """Show a run, a version, an edit or a trial."""
    from caliper_opt.jobs.stories import story_of
    from caliper_opt.views.show import print_story
    from caliper_opt.views.show_json import story_json

    with _open(runs_dir) as store:
        story = story_of(store, id)
    if json:
        _print_json(story_json(story))
    else:
        print_story(story, store.runs_dir)


@app.command()
def diff(a: Side = None, b: Side = None, runs_dir: RunsDir = None, json: Json = False) -> None:
    """Show how two versions differ.

    One alone is set against what it came from. With none, it is the latest search's best version.
    """
    from caliper_opt.jobs.lineage import sides_to_diff
    from caliper_opt.skill.diffs import unified_diff
    from caliper_opt.views.terminal import print_diff

    with _open(runs_dir) as store:
        before, after = sides_to_diff(store, a, b)
    text = unified_diff(before, after)
    if json:
        _print_json({"before": before.id, "after": after.id, "diff": text})
    else:
        print_diff(text)


@app.command()
def blame(skill: SkillName = None, runs_dir: RunsDir = None, json: Json = False) -> None:
    """Show which edit wrote each line, and what it did."""
    from caliper_opt.jobs.blame import blame as annotate
    from caliper_opt.views.blame import blame_json, print_blame

    with _open(runs_dir) as store:
        found = annotate(store, skill)
    if json:
        _print_json(blame_json(found))
    else:
        print_blame(found)


@app.command()
def apply(
    version: Annotated[
        str | None, typer.Argument(help="A version or a run. [default: the latest search]")
    ] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> None:
    """Write a version to the skill's files.

    An unconfirmed version must be named. Edits of your own are merged, never overwritten.
    """
    from caliper_opt.jobs.applying import apply_named

    with _open(runs_dir) as store:
        _print_applied(apply_named(store, version), store.runs_dir, json)


@app.command()
def revert(skill: SkillName = None, runs_dir: RunsDir = None, json: Json = False) -> None:
    """Undo the last apply, keeping your edits since."""
    from caliper_opt.jobs import applying

    with _open(runs_dir) as store:
        _print_applied(applying.revert(store, skill), store.runs_dir, json)


@app.command()
def report(
    run: Annotated[str | None, typer.Argument(help="A run's id. [default: latest run]")] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> None:
    """Write a run's evidence as one HTML file, and print its path."""
    from caliper_opt.jobs.reporting import gather
    from caliper_opt.views.report.page import write_report

    with _open(runs_dir) as store:
        dossier = gather(store, store.run(run))
    path = write_report(dossier, store.runs_dir)
    if json:
        _print_json({"run": dossier.story.run.id, "path": str(path.absolute())})
    else:
        print(path)


def _open(runs_dir: Path | None) -> "Store":
    from caliper_opt.jobs.project import open_store

    return open_store(runs_dir, create=False)


def _print_json(document: object) -> None:
    from caliper_opt.views.documents import print_json

    print_json(document)


def _print_applied(applied: "Applied", runs_dir: Path, json: bool) -> None:
    from caliper_opt.views.applied import applied_json, print_applied

    if json:
        _print_json(applied_json(applied))
    else:
        print_applied(applied, runs_dir)
