"""Check a skill or a suite without running anything."""

from dataclasses import dataclass
from pathlib import Path

from caliper_opt.records.tasks import Suite
from caliper_opt.skill.advice import advise
from caliper_opt.skill.folders import find_skill_file
from caliper_opt.skill.loading import read_skill
from caliper_opt.suite.finding import is_skill, resolve, suites_of


@dataclass(frozen=True)
class Validation:
    skill: str | None  # the name of the one under test
    suites: tuple[Suite, ...]
    warnings: tuple[str, ...]


def validate(path: Path, skill: str | None = None) -> Validation:
    """A skill is checked with all its suites, and a suite with its skills. Raises BadInput."""
    if is_skill(path):
        main = find_skill_file(path)
        found, warnings = read_skill(main)
        subjects = [resolve(main, suite, skill) for suite in suites_of(main)]
        suites = tuple(subject.suite for subject in subjects)
        return Validation(found.name, suites, (*advise(found, main), *warnings))
    subject = resolve(path, skill=skill)
    advice = (
        advise(subject.skill, subject.skill_path) if subject.skill and subject.skill_path else []
    )
    name = subject.skill.name if subject.skill else None
    return Validation(name, (subject.suite,), (*advice, *subject.warnings))
