"""What `apply` and `revert` did."""

from pathlib import Path

from caliper_opt.jobs.applying import Applied
from caliper_opt.skill.diffs import unified_diff
from caliper_opt.views import numbers, terminal, wording
from caliper_opt.views.documents import Document
from caliper_opt.views.terminal import styled


def print_applied(applied: Applied, runs_dir: Path | None = None) -> None:
    entry, out = applied.entry, terminal.console()
    version = numbers.short(entry.version)
    if not applied.files:
        state = "already in" if entry.reverts is None else "no longer in"
        place = wording.near(entry.skill_path)
        out.print(styled(f"The changes of {version} are {state} {place}. Nothing was written."))
        return
    files = ", ".join(map(wording.near, applied.files))
    done = f"Applied {version} to" if entry.reverts is None else f"Reverted {version} in"
    out.print(styled(f"{done} {files}.", "bold"), soft_wrap=True)
    for caution in _cautions(applied):
        out.print(styled(caution, "yellow"))
    if entry.reverts is None:
        terminal.print_commands([("Undo it", wording.command("revert", runs_dir))])


def applied_json(applied: Applied) -> Document:
    entry = applied.entry
    return {
        "action": "apply" if entry.reverts is None else "revert",
        "run": entry.run,
        "version": entry.version,
        "skill_path": entry.skill_path,
        "files": list(map(str, applied.files)),
        "confirmed": applied.confirmed,
        "merged": entry.merged,
        "warnings": _cautions(applied),
        "diff": unified_diff(entry.before, entry.after),
    }


def _cautions(applied: Applied) -> list[str]:
    cautions = list(applied.warnings)
    if applied.confirmed is False:
        cautions.append("This version is unconfirmed: no test on fresh trials has shown a gain.")
    if applied.entry.merged:
        cautions.append("Your own edits since then were kept. The merged text is unmeasured.")
    return cautions
