"""Vet proposed edits, and build versions from those that pass."""

from collections.abc import Sequence
from dataclasses import replace

from caliper_opt.errors import InvalidEdit
from caliper_opt.records.runs import SearchOptions
from caliper_opt.records.skills import Edit, File, Skill, Version, VettedEdit
from caliper_opt.records.tasks import Task
from caliper_opt.skill.edits import apply_edits


class Editor:
    def __init__(self, original: Skill, tasks: Sequence[Task], options: SearchOptions) -> None:
        self.original = Version(original)
        self._names = {task.name for task in tasks}

    def editable(self, skill: Skill) -> tuple[File, ...]:
        return tuple(file for file in skill.files if file.path.endswith(".md"))

    def vet(self, parent: Version, edit: Edit, id: str) -> VettedEdit:
        edit = replace(edit, tasks=tuple(name for name in edit.tasks if name in self._names))
        try:
            apply_edits(parent.skill, [edit])
        except InvalidEdit as error:
            return VettedEdit(id, edit, problem=str(error))
        return VettedEdit(id, edit)

    def compose(self, edits: Sequence[VettedEdit]) -> Version:
        skill = apply_edits(self.original.skill, [vetted.edit for vetted in edits])
        return Version(skill, tuple(vetted.id for vetted in edits))
