"""Suites and agents on which Caliper 0.21 gives a wrong score, run through the real command."""

import json

import pytest

from tests.support.project import say
from tests.support.standin import Call, Say, StandIn
from tests.support.trials import with_and_without_sandbox

YES, NO = '{"evidence": "Good.", "passed": true}', '{"evidence": "Bad.", "passed": false}'


def run(project, tasks, flags="", sandbox=True, code=0):
    project.write("skills/jobs/jobs.eval.yaml", json.dumps({"tasks": tasks}))
    return project.json(f"run skills/jobs {flags} {'' if sandbox else '--no-sandbox'}", code)


def counts(report):
    return {t["name"]: (t["passed"], t["failed"], t["errors"]) for t in report["tasks"]}


def writing(name, path, **hooks):
    check = f"assert open('{path}').read() == 'ok'"
    return {"name": name, "prompt": f"Write ok to {path} as {name}", "assert": check, **hooks}


@with_and_without_sandbox
def test_trials_that_share_a_file_do_not_disturb_or_help_one_another(project, tmp_path, sandbox):
    """One task always works, one does nothing, and one works every other time."""
    out, turns = tmp_path / "out.txt", iter([True, False] * 4)

    def agent(call):
        works = next(turns) if call.task == "half" else call.task == "perfect"
        return f"printf ok > {out}; sleep 0.05" if works else "sleep 0.05"

    project.agent = agent
    tasks = [
        writing("perfect", out, cleanup=f"rm -f {out}"),
        writing("idle", out),
        writing("half", out),
    ]
    report = run(project, tasks, "--k 6 --workers 4", sandbox)
    assert counts(report) == {"perfect": (6, 0, 0), "idle": (0, 6, 0), "half": (3, 3, 0)}
    assert not out.exists()
    assert project.leftovers() == []


@with_and_without_sandbox
def test_a_stale_file_does_not_pass_an_idle_agent(project, tmp_path, sandbox):
    out = tmp_path / "out.txt"
    out.write_text("ok")
    project.agent = lambda call: say("done")
    run(project, [writing("idle", out)], "--k 2 --ablate jobs", sandbox)
    assert project.sql("select distinct status from trials") == [("fail",)]
    assert out.read_text() == "ok"


def test_a_judges_fail_counts_beside_a_passing_assertion(project):
    """Once with prose before its JSON, and once on a transcript too long for a command line."""
    project.agent = lambda call: "seq 30000" if call.task == "long" else say("short")
    project.judge = lambda call: say(NO if "\n30000" in call.prompt else f"Let me think.\n{NO}")
    checks = {"assert": "assert answer", "expect": "It is good."}
    tasks = [{"name": name, "prompt": name, **checks} for name in ("prose", "long")]
    assert counts(run(project, tasks, "--k 1")) == {"prose": (0, 1, 0), "long": (0, 1, 0)}
    assert max(len(call.prompt) for call in project.calls) > 140_000


def test_an_unreadable_judge_is_asked_again_and_the_agent_is_not(project):
    project.judge = lambda call: say(YES if call.number else "Looks fine to me.")
    report = run(project, [{"name": "a", "prompt": "a", "expect": "It is good."}], "--k 1")
    assert (report["pass_rate"], project.count("agent"), project.count("judge")) == (1, 1, 2)


def test_a_long_prompt_reaches_the_agent_whole(project):
    project.agent = lambda call: say(str(len(call.prompt)))
    tasks = [{"name": "a", "prompt": "x" * 140_000, "assert": "assert answer == '140000'"}]
    assert run(project, tasks, "--k 1")["pass_rate"] == 1


def test_timeouts_are_failures(project):
    answers = iter([say("right")])
    project.agent = lambda call: next(answers, "sleep 600") if call.task == "once" else "sleep 600"
    tasks = [{"name": n, "prompt": n, "assert": "assert answer != 'x'"} for n in ("once", "never")]
    report = run(project, tasks, "--k 5 --timeout 4 --workers 10")
    assert counts(report) == {"once": (1, 4, 0), "never": (0, 5, 0)}
    assert report["pass_rate"] == pytest.approx(0.1)
    assert project.leftovers() == []


def test_odd_and_huge_output_is_scored_and_stored(project):
    scripts = {
        "bytes": r"printf '\377' >&2; printf 'a \377 z'",
        "surrogate": r"printf 'a \355\240\200 z'",
        "separator": r"printf 'a \342\200\250 z'",
        "huge": r"printf a; head -c 20000000 /dev/zero | tr '\0' x; printf z",
    }
    project.agent = lambda call: scripts[call.task]
    check = "assert answer[0] + answer[-1] == 'az'"
    report = run(project, [{"name": n, "prompt": n, "assert": check} for n in scripts], "--k 2")
    assert counts(report) == dict.fromkeys(scripts, (2, 0, 0))
    assert sum(file.stat().st_size for file in (project.root / "runs").glob("*.db*")) < 4_000_000


@pytest.mark.parametrize(
    "check", ["assert (answer", "import not_installed\nassert answer", "1 == 2"]
)
def test_an_assertion_that_cannot_work_is_refused_before_anything_is_spent(project, check):
    project.add_skill("jobs", ["alpha"], check={"assert": check})
    assert "alpha" in project.run("run skills/jobs", code=1).stderr
    assert project.calls == []


def test_only_reaching_for_a_forbidden_file_is_cheating(project):
    def model(request):
        if request.results:
            return Say("done")
        if "job mention" in request.text:
            return Call("write", {"path": "notes.md", "content": "Never open answers/key.txt"})
        return Call("read", {"path": "answers/key.txt"})

    tasks = [
        {"name": n, "prompt": f"job {n}", "assert": "assert answer"} for n in ("mention", "read")
    ]
    suite = {"sandbox": {"forbidden_files": ["answers/"]}, "tasks": tasks}
    project.write("skills/jobs/jobs.eval.yaml", json.dumps(suite))
    with StandIn(model) as server:
        project.env |= server.environment()
        report = project.json("run skills/jobs --k 1 --model openai-api --no-sandbox")
    assert counts(report) == {"mention": (1, 0, 0), "read": (0, 1, 0)}


@with_and_without_sandbox
def test_an_old_spec_finds_its_files_but_not_a_stale_output(project, tmp_path, sandbox):
    for name in ("fixtures/in.txt", "fixtures/want.txt", "../beside.txt", "out.txt"):
        project.write(f"skills/jobs/{name}", "42")
    given = tmp_path / "given.txt"
    check = "want = open('fixtures/want.txt').read()\n"
    check += "assert open('out.txt').read() == want == open('../beside.txt').read()"
    shared = {"setup": f"cp fixtures/in.txt {given}", "assert": check}
    tasks = [
        {"name": n, "prompt": f"Copy {given} to out.txt {n}", **shared} for n in ("work", "idle")
    ]
    project.agent = lambda call: f"cp {given} out.txt" if call.task == "work" else ":"
    spec = {"skill": {"path": "SKILL.md"}, "tasks": tasks}
    project.write("skills/jobs/jobs.eval.yaml", json.dumps(spec))
    report = project.json(f"run skills/jobs --k 1 {'' if sandbox else '--no-sandbox'}")
    assert counts(report) == {"work": (1, 0, 0), "idle": (0, 1, 0)}
