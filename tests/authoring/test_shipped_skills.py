import re
import shlex
from pathlib import Path

import pytest
import typer

from caliper_opt.authoring.audit import free_audit
from caliper_opt.cli.main import app
from caliper_opt.jobs.choices import checked
from caliper_opt.skill.frontmatter import parse
from caliper_opt.suite.finding import resolve
from caliper_opt.suite.loading import load_suite
from tests.support.trials import needs_bubblewrap

ROOT = Path(__file__).parents[2]
SKILLS = [ROOT / "skills" / f"{verb}-skill" for verb in ("evaluate", "grill", "improve")]
COMMANDS = typer.main.get_command(app).commands
each_skill = pytest.mark.parametrize("folder", SKILLS, ids=lambda folder: folder.name)


def check_commands(text):
    """Each whole command must parse, and each flag named alone must belong to one of them."""
    named = re.findall(r"(?:`|^(?:nohup )?)caliper-opt ([^`\n>&]+)", text, re.MULTILINE)
    flags = set()
    for name, *words in map(shlex.split, named):
        command = COMMANDS[name]
        command.make_context(name, words)
        flags |= {flag for option in command.params for flag in option.opts}
    assert named
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text)) <= flags


@each_skill
def test_every_command_that_a_skill_names_is_real(folder):
    check_commands((folder / "SKILL.md").read_text())


@pytest.mark.parametrize(
    "text",
    [
        "`caliper-opt optimise SKILL`",
        "nohup caliper-opt improve SKILL --budget 5 &",
        "`caliper-opt run`",
        "`caliper-opt run SKILL --k many`",
        "`caliper-opt run SKILL`, with `--goal`",
    ],
)
def test_a_wrong_command_would_be_noticed(text):
    with pytest.raises((KeyError, AssertionError, typer.TyperException)):
        check_commands(text)


@each_skill
def test_the_layout_is_the_one_that_installers_read(folder):
    frontmatter = parse((folder / "SKILL.md").read_text())
    assert not frontmatter.problem
    assert frontmatter.fields["name"] == folder.name
    assert 0 < len(frontmatter.fields["description"]) <= 1024


def test_the_suite_that_grill_skill_shows_is_valid(tmp_path):
    sample = re.search(r"```yaml\n(.*?)```", (SKILLS[1] / "SKILL.md").read_text(), re.DOTALL)
    (tmp_path / "sample.eval.yaml").write_text(sample[1])
    assert all(task.drafted for task in load_suite(tmp_path / "sample.eval.yaml").tasks)


@needs_bubblewrap
@pytest.mark.parametrize(
    "skill_file", sorted(ROOT.glob("[es]*/*/SKILL.md")), ids=lambda file: file.parent.name
)
def test_the_shipped_suites_and_the_examples_pass_the_free_audit(skill_file, tmp_path):
    assert free_audit(resolve(skill_file), checked(runs_dir=tmp_path)).findings == []
