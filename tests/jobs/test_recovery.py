import json
import os
import random
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.project import BUSY, TASKS, helpful, obedient, say, wait_for

PASSING = '{"evidence": "It says right.", "passed": true}'


def stall_from(project, number):
    """The agent hangs from that call on, until it is replaced."""
    project.agent = lambda call: "sleep 600" if call.number >= number else obedient(call)


def stored_trials(project):
    return project.sql("select id, record from trials join records using (seq) order by seq")


def test_thirty_kills_lose_and_repeat_nothing(project):
    dice, limit, workers, spent = random.Random(7), 300, 2, []

    def agent(call):
        spent.append(0.01)
        lucky = random.Random(call.number).random() < 0.2
        return say("right", cost=0.01) if lucky else obedient(call, cost=0.01)

    def proposer(call):
        spent.append(0.02)
        return helpful(call, cost=0.02)

    project.agent, project.proposer = agent, proposer
    command = (
        f"improve skills/jobs --max-trials {limit} --price 1,1 --max-cost 3 --workers {workers}"
    )
    finished, phases = [], set()
    for kill in range(30):
        moment = len(project.calls) + dice.randint(1, 3)
        process = project.start(command)
        if kill == 25:
            wait_for(lambda: project.sql("select 1 from plans"), seconds=400)
        wait_for(lambda: len(project.calls) >= moment or process.poll() is not None)  # noqa: B023
        time.sleep(dice.uniform(0, 0.05))
        process.kill()
        process.communicate()
        assert process.returncode == -signal.SIGKILL, "the run ended before the last kill"
        now = stored_trials(project)
        assert now[: len(finished)] == finished
        finished, command = now, "resume"
        phases.add(project.sql("select count(*) from plans")[0][0])

    result = project.json("resume")
    assert result["verdict"] == "improved"
    assert phases == {0, 1}, "kills should fall in both the search and the confirmation"
    assert stored_trials(project)[: len(finished)] == finished
    assert project.count() <= result["trials"] <= limit
    assert sum(spent) <= 3 + 1e-9
    assert project.count() - len(stored_trials(project)) <= 31 * workers
    trials = [json.loads(record) for _, record in stored_trials(project)]
    slots = [trial["slot"] for trial in trials if trial["phase"] == "confirm" and trial["final"]]
    assert len(slots) == len(set(slots)) > 0
    assert project.sql("select count(*) from plans") == [(1,)]
    assert project.sql("pragma integrity_check") == [("ok",)]
    assert not project.leftovers()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_keeps_what_finished_and_leaves_nothing(project, number):
    project.add_skill("jobs", knows=TASKS[:4])
    stall_from(project, 6)
    process = project.start("run skills/jobs --k 2 --workers 2")
    wait_for(lambda: project.count() == 8)
    process.send_signal(number)
    process.communicate(timeout=60)
    if number != signal.SIGKILL:
        assert process.returncode == 130
        assert not project.leftovers()

    project.agent = obedient
    project.add_skill("jobs", ["changed"])
    result = project.json("resume")
    assert result["pass_rate"] == pytest.approx(0.8)
    assert project.count() == 8 + 4
    assert not project.leftovers()


def test_an_agent_that_a_shutdown_ends_has_not_failed(project):
    stall_from(project, 0)
    process = project.start("run skills/jobs --workers 1")
    wait_for(project.count)
    agents = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    for agent in agents:
        with suppress(psutil.NoSuchProcess):
            agent.terminate()
    assert process.wait(60) == 130
    assert not project.sql("select 1 from trials where status = 'fail'")


def test_one_process_drives_a_run_and_others_share_the_folder(project):
    stall_from(project, 2)
    process = project.start("run skills/jobs --workers 1")
    wait_for(lambda: project.count() == 3)
    live = project.json("status")
    assert (live["state"], live["trials"], live["trials_in_all"]) == ("running", 3, 15)
    assert "another process" in project.json("resume", code=2)["error"]

    project.agent = obedient
    assert project.json("run skills/jobs --k 1")["pass_rate"] == 0
    assert project.json("status")["run"] == live["run"]
    process.terminate()
    process.wait(60)
    assert "stopped" in project.run(f"status {live['run']}").stdout


def test_a_trial_that_times_out_while_the_machine_sleeps_is_not_a_failure(project):
    project.add_skill("jobs", ["alpha"], knows=TASKS)
    project.agent = lambda call: "sleep 600" if call.number == 0 else obedient(call)
    process = project.start("run skills/jobs --k 1 --timeout 4")
    wait_for(lambda: project.count() == 1)
    process.send_signal(signal.SIGSTOP)
    time.sleep(5)
    process.send_signal(signal.SIGCONT)
    assert process.wait(60) == 0
    assert project.sql("select status from trials order by seq") == [("error",), ("pass",)]


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_database_that_cannot_grow_stops_the_run_until_it_can(project):
    project.add_skill("jobs", knows=TASKS)
    full = threading.Event()
    project.agent = lambda call: obedient(call) if call.number < 3 or full.wait(60) else BUSY
    process = project.start("run skills/jobs --workers 1")
    wait_for(lambda: project.count() == 4)
    size = (project.root / "runs/caliper-opt.db-wal").stat().st_size
    psutil.Process(process.pid).rlimit(resource.RLIMIT_FSIZE, (size, size))
    full.set()
    _, stderr = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in stderr) == (2, False)
    assert project.json("resume")["pass_rate"] == 1
    assert project.count() == 15 + 1


def test_an_agent_with_a_full_disk_has_not_failed(project):
    fill = f'mount -t tmpfs -o size=1m tmpfs {project.tmp} && exec "$@"'
    prefix = ["unshare", "-rm", "sh", "-c", fill, "sh"]
    if os.system("unshare -rm true 2>/dev/null"):
        pytest.skip("needs a mount namespace")
    project.add_skill("jobs", knows=TASKS)
    project.agent = lambda call: f"head -c 2000000 /dev/zero >big && {obedient(call)}"
    command = [sys.executable, "-m", "caliper_opt", "run", "skills/jobs", "--k", "1"]
    stopped = subprocess.run(
        [*prefix, *command], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert (stopped.returncode, "is full" in stopped.stderr) == (2, True), stopped.stderr
    assert project.json("resume")["pass_rate"] == 1


def test_a_failed_judge_is_asked_again_without_the_agent_even_after_a_resume(project):
    project.add_skill("jobs", TASKS[:2], knows=TASKS, check={"expect": "It says right."})
    project.judge = lambda call: "exit 1"
    assert "judge" in project.json("run skills/jobs --k 1", code=2)["error"]
    project.judge = lambda call: BUSY if call.number % 2 else say(PASSING)
    assert project.json("resume")["pass_rate"] == 1
    assert project.count() == 2


def test_the_last_trial_that_a_limit_allows_is_still_judged(project):
    project.add_skill("jobs", ["alpha"], knows=TASKS, check={"expect": "It says right."})
    project.judge = lambda call: BUSY if call.number < 3 else say(PASSING)
    assert project.json("run skills/jobs --max-trials 1")["pass_rate"] == 1


def test_a_time_limit_ends_trials_in_flight(project):
    stall_from(project, 1)
    result = project.json("run skills/jobs --task alpha --workers 2 --max-time 8s")
    assert sum(task["failed"] for task in result["tasks"]) == 1 < project.count()
    assert not project.leftovers()
