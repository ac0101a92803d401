"""The examples load, and their checks tell a right agent from a wrong one."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from tests.support.project import say

EXAMPLES = Path(__file__).parents[2] / "examples"

TIMESHEET = r"""
awk -F'[-: ]' '
    { minutes[$5] += ($3 * 60 + $4 - $1 * 60 - $2 + 1440) % 1440 }
    END { print "client,hours"; for (client in minutes) RULES }
' log.txt >timesheet.csv
"""
FIRST_DRAFT = 'print client "," minutes[client] / 60'
HOUSE_RULES = 'if (client != "Internal") print client "," int((minutes[client] + 14) / 15) / 4'


def run(project, name):
    shutil.copytree(EXAMPLES / name, project.root / name, dirs_exist_ok=True)
    tasks = project.json(f"run {name} --k 1 --no-sandbox")["tasks"]
    assert not any(task["errors"] for task in tasks)
    return {task["name"] for task in tasks if task["failed"]}, len(tasks)


def test_branch_name_wants_the_tables_names_and_hides_the_table_from_the_agent(project):
    with (EXAMPLES / "branch-name/tickets.csv").open() as table:
        names = {f"#{row['number']}": row["branch"] for row in csv.DictReader(table)}
    names["#77"] = "feat/77-Add-dark-mode"

    def agent(call):
        (name,) = [names[word] for word in call.prompt.split() if word in names]
        return f'find "$CALIPER_SKILLS_DIR" -name "*.csv"; {say(name)}'

    project.agent = agent
    assert run(project, "branch-name") == ({"ticket-77"}, 30)


@pytest.mark.parametrize(
    ("rules", "failing"),
    [(HOUSE_RULES, set()), (FIRST_DRAFT, {"odd-minutes", "short-calls", "internal-work"})],
    ids=["house rules", "first draft"],
)
def test_timesheet_fails_only_where_the_draft_lacks_a_rule(project, rules, failing):
    project.agent = lambda call: TIMESHEET.replace("RULES", rules)
    assert run(project, "timesheet") == (failing, 6)


def test_status_update_puts_each_cases_criteria_to_the_judge(project):
    project.agent = lambda call: say("We are on it.")

    def judge(call):
        passed = "does not mention the unpaid invoice" not in call.prompt
        return say(json.dumps({"evidence": "We are on it.", "passed": passed}))

    project.judge = judge
    assert run(project, "status-update") == ({"late-email"}, 6)
