import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from caliper_opt.cli.main import app
from tests.support.reference import PAGE, reference

ROOT = Path(__file__).parents[1]
PAGES = [page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]) if page != PAGE]
NEED_NO_MODEL = ("history", "show", "diff", "blame", "report", "status", "validate")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(text):
    found = re.findall(r"(?:`|^|/bin/)caliper-opt ([a-z][^`\n>&]*)", text, re.MULTILINE)
    return [shlex.split(command, comments=True) for command in found]


def test_the_command_reference_is_current():
    assert PAGE.read_text() == reference(), "Run: python -m tests.support.reference"


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_commands_and_their_flags_exist():
    known = get_command(app).commands
    shown = [words for page in PAGES for block in blocks(page, "sh") for words in commands(block)]
    named = [words for page in PAGES for words in commands("\n".join(_inline_code(page)))]
    assert shown and named
    for name, *words in (*shown, *named):
        flags = {flag for each in known[name].params for flag in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= flags, (name, words)


def test_the_commands_that_need_no_model_run(project):
    project.add_skill("foo")
    project.run("improve skills/foo --max-trials 60 --apply")
    shell = [block for page in PAGES for block in blocks(page, "sh")]
    free = [words for block in shell for words in commands(block) if words[0] in NEED_NO_MODEL]
    queries = [q for block in shell for q in re.findall(r'sqlite-utils [^"]*"[^"]*"', block)]
    assert free and queries
    for words in free:
        assert project.run(shlex.join(words)).stdout
    for query in queries:
        command = [sys.executable, "-m", "sqlite_utils", *shlex.split(query)[1:]]
        assert subprocess.check_output(command, cwd=project.root).strip(b"[]\n")


def test_the_example_of_optimize_runs():
    (example,) = [code for code in blocks(ROOT / "docs/python.md", "python") if "optimize(" in code]
    program = f"import random; random.seed(1)\n{example}"
    assert subprocess.check_output([sys.executable, "-c", program]).startswith(b"improved")


def _inline_code(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    return [code.replace("\n", " ") for code in re.findall(r"`([^`]+)`", prose)]
