import subprocess

import pytest

from tests.support.project import TASKS, obedient, say


def git(project, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    subprocess.run(["git", *identity, *arguments], cwd=project.root, env=project.env, check=True)


def test_stored_runs_are_paired_by_task(project):
    project.add_skill("jobs", knows=TASKS)
    first = project.json("run skills/jobs --k 8")["run"]
    project.add_skill("jobs", knows=TASKS[2:])
    second = project.json("run skills/jobs --k 8")["run"]
    calls = len(project.calls)
    (paired,) = project.json("compare --fail-on-regression", code=3)["differences"]
    assert paired["difference"] == pytest.approx(-0.4)
    assert sorted(paired["changed"]) == ["alpha", "bravo"]
    assert "alpha" in project.run(f"compare {second[:6]} {first[:6]} --fail-on-regression").stdout
    assert len(project.calls) == calls


def test_a_git_revision_runs_afresh_against_the_working_copy(project):
    project.add_skill("jobs", knows=TASKS)
    for arguments in (("init", "-q"), ("add", "skills"), ("commit", "-qm", "First")):
        git(project, *arguments)
    project.add_skill("jobs", knows=TASKS[:1])
    result = project.json("compare HEAD skills/jobs --fail-on-regression", code=3)
    assert [arm["pass_rate"] for arm in result["arms"]] == pytest.approx([1, 0.2])
    assert "not a file" in project.json("compare nothing skills/jobs", code=1)["error"]


def test_two_files_and_two_models(project):
    project.write("old/SKILL.md", project.skill.read_text())
    project.add_skill("jobs", knows=TASKS)
    result = project.json("compare old skills/jobs --k 1")
    assert [arm["pass_rate"] for arm in result["arms"]] == [0, 1]

    project.agent = lambda call: obedient(call, model="old")
    project.judge = lambda call: say("wrong", model="new")
    result = project.json("compare cmd:bin/agent cmd:bin/judge --skill skills/jobs --k 2")
    assert result["differences"][0]["difference"] == -1
