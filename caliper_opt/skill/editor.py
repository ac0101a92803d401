"""Vet proposed edits, and build versions from those that pass. docs/edits.md has the rules."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from caliper_opt.errors import InvalidEdit
from caliper_opt.records.runs import SearchOptions
from caliper_opt.records.skills import Edit, File, Skill, Version, VettedEdit
from caliper_opt.records.tasks import Task
from caliper_opt.skill.clues import words
from caliper_opt.skill.edits import apply_edits, file_index
from caliper_opt.skill.quoting import Quotations
from caliper_opt.skill.soundness import check_frontmatter, check_syntax, is_reference, is_text
from caliper_opt.skill.wording import check_wording, risks

EDIT_GROWTH = 4_000  # characters that one edit may add
BASE_GROWTH = 8_000  # and that all may, besides a quarter of the original SKILL.md


class Editor:
    def __init__(self, original: Skill, tasks: Sequence[Task], options: SearchOptions) -> None:
        self.original = Version(original)
        # A variant shares words with its task, which would make a quotation look like boilerplate.
        self._tasks = [task for task in tasks if not task.variant_of]
        self._options = options
        self._names = {task.name for task in self._tasks}
        self._growth = BASE_GROWTH + len(original.text) // 4

    def editable(self, skill: Skill) -> tuple[File, ...]:
        return (skill.files[0], *filter(self._may_edit, skill.files[1:]))

    def vet(self, parent: Version, edit: Edit, id: str) -> VettedEdit:
        known = (name for name in edit.tasks if name in self._names)
        edit = replace(edit, tasks=tuple(dict.fromkeys(known)))
        quotes: tuple[str, ...] = ()
        try:
            before, after = self._try(parent.skill, edit)
            removed, added = _changed_lines(before.text, after.text)
            check_wording(removed, added, self._topics)
            quotes = self._quotations.quoted_by(added)
            self._check_quota(set(quotes))
        except InvalidEdit as error:
            return VettedEdit(id, edit, problem=str(error), quotes=quotes)
        return VettedEdit(id, edit, quotes=quotes, warnings=self._warnings(before, after))

    def compose(self, edits: Sequence[VettedEdit]) -> Version:
        for vetted in edits:
            if vetted.problem:
                raise InvalidEdit(vetted.problem)
        self._check_quota({name for vetted in edits for name in vetted.quotes})
        skill = apply_edits(self.original.skill, [vetted.edit for vetted in edits])
        self._check_result(skill)
        return Version(skill, tuple(vetted.id for vetted in edits))

    def _may_edit(self, file: File) -> bool:
        return (self._options.edit_scripts or is_reference(file)) and is_text(file)

    def _try(self, parent: Skill, edit: Edit) -> tuple[File, File]:
        """The file that the edit names, without it and with it."""
        index = file_index(parent, edit.file)
        before = parent.files[index]
        if index and not self._may_edit(before):
            reason = "is edited only with --edit-scripts" if is_text(before) else "is not text"
            raise InvalidEdit(f"{before.path} {reason}")
        skill = apply_edits(parent, [edit])
        after = skill.files[index]
        growth = len(after.text) - len(before.text)
        if before.text.rstrip() == after.text.rstrip():
            raise InvalidEdit("it changes nothing")
        if growth > EDIT_GROWTH:
            raise InvalidEdit(f"it adds {growth:,} characters; one edit may add {EDIT_GROWTH:,}")
        if self._options.goal == "shorter" and growth >= 0:
            raise InvalidEdit("it does not make the skill shorter")
        self._check_result(skill)
        return before, after

    def _check_result(self, skill: Skill) -> None:
        original, growth = self.original.skill, 0
        for before, after in zip(original.files, skill.files, strict=True):
            if after is before or after.data == before.data:
                continue
            growth += len(after.text) - len(before.text)
            if before is original.files[0]:
                check_frontmatter(before.text, after.text, skill.name)
            else:
                check_syntax(before, after)
        if growth > self._growth:
            raise InvalidEdit(f"the skill would grow by over {self._growth:,} characters in all")

    def _check_quota(self, quoted: set[str]) -> None:
        # The message goes back to the proposer, so it names no task: one may be held out.
        spent, total = len(quoted), len(self._names)
        if 4 * spent > total:
            raise InvalidEdit(
                f"it quotes {spent} of the {total} tasks, which is over a quarter; "
                "state the rule, or make up an example"
            )

    def _warnings(self, before: File, after: File) -> tuple[str, ...]:
        known = self._known_risks | set(risks(before.text))
        found = [risk for risk in dict.fromkeys(risks(after.text)) if risk not in known]
        return tuple(found) if is_reference(after) else (f"changes {after.path}", *found)

    @cached_property
    def _text(self) -> str:
        return "\n".join(file.text for file in self.editable(self.original.skill))

    @cached_property
    def _quotations(self) -> Quotations:
        return Quotations(self._tasks, self._text)

    @cached_property
    def _topics(self) -> set[str]:
        return {*words(self._text), *words("\n".join(task.prompt for task in self._tasks))}

    @cached_property
    def _known_risks(self) -> set[str]:
        return set(risks(self._text))


def _changed_lines(before: str, after: str) -> tuple[str, str]:
    """Whole lines, since changing one word can turn an old example into a quotation."""
    old, new = before.split("\n"), after.split("\n")
    start = _alike(old, new)
    end = _alike(old[start:][::-1], new[start:][::-1])
    return "\n".join(old[start : len(old) - end]), "\n".join(new[start : len(new) - end])


def _alike(old: list[str], new: list[str]) -> int:
    """How many lines they begin with in common."""
    differences = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))
