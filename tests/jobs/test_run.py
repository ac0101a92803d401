import json
from xml.etree import ElementTree

import pytest

from tests.support.project import BUSY, TASKS, obedient, one_line, say, wait_for


def counts(document):
    return {t["name"]: (t["passed"], t["failed"], t["errors"]) for t in document["tasks"]}


def test_a_baseline_is_interleaved_and_paired(project):
    project.add_skill("jobs", knows=TASKS[:3])
    result = project.json("run skills/jobs --k 4 --baseline --workers 1")
    assert result["pass_rate"] == pytest.approx(0.6)
    assert counts(result)["alpha"] == (4, 0, 0)
    assert counts(result)["echo"] == (0, 4, 0)
    (paired,) = result["differences"]
    assert 0 < paired["interval"][0] < paired["difference"] == pytest.approx(0.6)
    pairs = list(zip(project.calls[::2], project.calls[1::2], strict=True))
    assert all(a.task == b.task and bool(a.skill) != bool(b.skill) for a, b in pairs)
    assert {bool(first.skill) for first, _ in pairs} == {True, False}


def test_flags_win_over_the_settings_file(project):
    project.settings.write_text(project.settings.read_text() + "k = 2\n")
    assert counts(project.json("run skills/jobs --task alpha")) == {"alpha": (0, 2, 0)}
    assert counts(project.json("run skills/jobs --task alpha --k 1")) == {"alpha": (0, 1, 0)}


def test_ablate_leaves_the_skill_out(project):
    project.add_skill("jobs", knows=TASKS)
    assert project.json("run skills/jobs --k 1 --ablate jobs")["pass_rate"] == 0
    assert not any(call.skill for call in project.calls)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--task alpah", "alpha"),
        ("--k 0", "--k cannot be 0"),
        ("--k many", "--k"),
        ("--min-pass-rate nan", "--min-pass-rate"),
        ("--no-such-flag", "--no-such-flag"),
        ("--max-cost 5", "no price is known"),
        ("--junit nowhere/out.xml", "nowhere/out.xml"),
    ],
)
def test_bad_input_is_refused_before_anything_is_spent(project, arguments, message):
    assert message in project.json(f"run skills/jobs {arguments}", code=1)["error"]
    assert not project.calls


def test_a_run_that_a_limit_cuts_short_says_so(project):
    assert "larger one" in project.json("run skills/jobs --max-trials 3", code=2)["error"]
    result = project.json("resume --max-trials 7")
    assert "trial limit was reached after 7 of 15" in json.dumps(result["warnings"])


def test_a_gate_fails_only_on_evidence(project):
    project.add_skill("jobs", knows=TASKS[:4])
    project.run("run skills/jobs --k 1 --min-pass-rate 0.85")
    failed = project.run(
        "run skills/jobs --k 8 --min-pass-rate 0.95 --junit j.xml --markdown s.md", 3
    )
    assert "under 95%" in failed.stderr
    assert ElementTree.parse(project.root / "j.xml").findall(".//failure")
    assert "80%" in (project.root / "s.md").read_text()
    project.run("resume", code=3)


def test_try_again_later_is_retried_and_never_scored(project):
    project.add_skill("jobs", knows=TASKS)
    project.agent = lambda call: BUSY if call.number % 3 == 0 else obedient(call)
    result = project.json("run skills/jobs --k 2")
    assert result["pass_rate"] == 1
    assert sum(task["passed"] for task in result["tasks"]) == 10
    assert sum(task["errors"] for task in result["tasks"]) == project.count() - 10 > 0


def test_a_dead_provider_gives_no_score_and_the_run_can_go_on(project):
    project.agent = lambda call: BUSY
    result = project.json("run skills/jobs --task alpha --k 4", code=2)
    assert result["pass_rate"] is None
    assert "in a row" in result["error"]
    project.agent = lambda call: say("right")
    assert project.json("resume")["pass_rate"] == 1


def test_a_setup_that_has_worked_is_given_time_to_work_again(project):
    gate = project.write("skills/jobs/gate", "")
    check = {"assert": "assert answer == 'wrong'", "setup": 'test ! -s "$CALIPER_SPEC_DIR/gate"'}
    project.add_skill("jobs", ["alpha"], check=check)
    project.agent = lambda call: (call.number or gate.write_text("shut")) and obedient(call)
    process = project.start("run skills/jobs --workers 1 --json")
    wait_for(lambda: project.count() and project.sql("select count(*) from trials") >= [(7,)])
    gate.write_text("")
    assert counts(json.loads(process.communicate(timeout=200)[0]))["alpha"][:2] == (3, 0)


def test_a_task_that_cannot_be_set_up_is_named(project):
    project.add_skill("jobs", ["alpha"], check={"assert": "assert answer", "setup": "exit 9"})
    finished = project.run("run skills/jobs --k 1", code=2)
    assert "No trial was scored for: alpha. `setup` exited" in one_line(finished.stderr)
    assert "covers 0 of 1" in one_line(finished.stdout)
    assert not project.calls
