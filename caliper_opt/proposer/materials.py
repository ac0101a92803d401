"""All that one question to the proposer can draw on."""

from dataclasses import dataclass

from caliper_opt.proposer.cases import Case
from caliper_opt.records.engines import Prompts
from caliper_opt.records.proposals import Brief
from caliper_opt.records.skills import File


@dataclass(frozen=True)
class Materials:
    brief: Brief
    prompts: Prompts
    cases: tuple[Case, ...]  # the most useful first
    editable: tuple[File, ...]  # SKILL.md first
    neighbours: tuple[tuple[str, str], ...]  # names and descriptions
    shows_descriptions: bool
    quotable: int  # how many more tasks the skill may quote

    @property
    def loading_cases(self) -> tuple[Case, ...]:
        """The failures that another description could mend."""
        if not self.shows_descriptions or self.brief.goal == "shorter":
            return ()
        return tuple(case for case in self.cases if case.is_about_loading)
