"""What a limit does to a run, and what a resume does to a limit."""

import json
import signal
from datetime import datetime

from caliper_opt.jobs.batches import change_limits
from caliper_opt.jobs.choices import Choices
from caliper_opt.store.store import Store
from tests.support.project import BUSY, obedient, wait_for


def stopped_after(project, calls, command):
    """Start the command, and end it once its agent hangs."""
    stalls_at = project.count() + calls
    project.agent = lambda call: "sleep 600" if call.number >= stalls_at else obedient(call)
    process = project.start(command)
    wait_for(lambda: project.count() > stalls_at)
    process.terminate()
    assert process.wait(60) == 130
    project.agent = obedient


def test_a_deadline_that_passed_while_stopped_does_not_end_the_run(project):
    stopped_after(project, 2, "improve skills/jobs --max-trials 80 --workers 1")
    with Store(project.root / "runs") as store:
        change_limits(store, store.runs(), Choices().model_copy(update={"until": datetime.now()}))
    calls = project.count()
    late = project.json("resume", code=2)
    assert (late["verdict"], "--until" in late["error"], project.count()) == (None, True, calls)
    assert project.json("resume --until 2999-01-01")["verdict"] == "improved"


def test_a_budget_that_faults_used_up_is_not_called_no_gain_on_a_resume(project):
    project.agent = lambda call: obedient(call) if call.number < 2 else BUSY
    for command in ("improve skills/jobs --max-trials 10 --workers 1", "resume"):
        result = project.json(command, code=2)
        assert (result["verdict"], "while failing" in result["error"]) == (None, True)
    project.agent = obedient
    assert project.json("resume --max-trials 90")["verdict"] == "improved"


def test_a_limit_that_pays_for_no_trial_gives_no_verdict(project):
    project.agent = lambda call: "sleep 600"
    result = project.json("improve skills/jobs --max-time 1s", code=2)
    assert (result["verdict"], "before any trial" in result["error"]) == (None, True)


def test_a_limit_given_to_resume_lasts(project):
    stopped_after(project, 2, "run skills/jobs --k 4 --workers 1")
    stopped_after(project, 2, "resume --max-trials 12")
    assert project.json("status")["limits"]["trials"] == 12
    assert project.json("resume")["trials"] == project.count() == 12


def test_a_second_process_cannot_spend_a_shared_budget_again(project):
    project.add_skill("more")
    project.agent = lambda call: "sleep 600" if call.number == 0 else obedient(call)
    project.start("improve skills/jobs skills/more --max-trials 40 --workers 1")
    wait_for(project.count)
    assert "another process" in project.json("resume", code=2)["error"]
    assert project.count() == 1


def test_a_signal_before_the_first_trial_gives_one_document_too(project):
    project.proposer = lambda call: "sleep 600"
    drafting = project.start("improve skills/jobs --variants --json")
    wait_for(lambda: project.count("proposer"))
    drafting.send_signal(signal.SIGTERM)
    assert "resume" in json.loads(drafting.communicate(timeout=60)[0])["error"]

    project.add_skill("jobs", check={"assert": "assert answer", "setup": "touch begun; sleep 50"})
    checking = project.start("improve skills/jobs --json")
    wait_for(lambda: list(project.tmp.rglob("begun")))
    checking.send_signal(signal.SIGTERM)
    assert json.loads(checking.communicate(timeout=60)[0]) == {"error": "Interrupted."}
    assert (drafting.returncode, checking.returncode) == (130, 130)
    assert not project.leftovers()
