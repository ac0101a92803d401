"""The real SDK against a loopback provider that misbehaves."""

import json
import random
import time
from dataclasses import replace

import pytest

from tests.support import standin
from tests.support.project import TASKS
from tests.support.standin import Say, StandIn

RUN = "run skills/jobs --model openai-api:some-model"


def steady(request):
    return Say("wrong" if "job alpha" in request.text or "job delta" in request.text else "right")


@pytest.fixture
def provider(project):
    suite = project.root / "skills/jobs/jobs.eval.yaml"
    suite.write_text(json.dumps(json.loads(suite.read_text()) | {"tools": False}))
    with StandIn(steady) as server:
        project.env |= server.environment()
        yield server


def scores(result):
    return [(task["name"], task["passed"], task["failed"]) for task in result["tasks"]]


def test_failing_calls_never_move_a_score(project, provider):
    clean = project.json(f"{RUN} --k 10")
    faults = (standin.RATE_LIMIT, standin.SERVER_ERROR, standin.Cut(), standin.Hang())
    dice, served = random.Random(3), []

    def flaky(request):
        served.append(dice.choice(faults) if dice.random() < 0.3 else steady(request))
        return served[-1]

    provider.script = flaky
    shaken = project.json(f"{RUN} --k 10 --workers 8 --timeout 8")
    assert set(faults) <= set(served)
    assert scores(shaken) == scores(clean)
    assert shaken["pass_rate"] == clean["pass_rate"] == pytest.approx(0.6)


def test_a_bad_key_stops_the_run_at_once(project, provider):
    provider.script = lambda request: standin.BAD_KEY
    assert project.json(f"{RUN} --workers 1", code=2)["pass_rate"] is None
    assert len(provider.requests) == 1
    provider.script = steady
    assert project.json("resume")["pass_rate"] == pytest.approx(0.6)


@pytest.mark.parametrize(
    "refusal",
    [replace(standin.RATE_LIMIT, retry_after="2"), replace(standin.USAGE_LIMIT, resets_in=3)],
)
def test_it_waits_as_long_as_it_is_told(project, provider, refusal):
    times = []

    def refuse_once(request):
        times.append(time.monotonic())
        return steady(request) if request.number else refusal

    provider.script = refuse_once
    assert project.json(f"{RUN} --k 1 --workers 1")["trials"] == len(TASKS) + 1
    assert times[1] - times[0] >= 1.9


def test_a_reset_past_the_deadline_stops_the_run(project, provider):
    provider.script = lambda request: standin.USAGE_LIMIT
    assert "past the time limit" in project.json(f"{RUN} --max-time 1h", code=2)["error"]


def test_rate_limits_lower_the_concurrency(project, provider):
    active = []

    def two_at_a_time(request):
        if len(active) >= 2:
            return standin.RATE_LIMIT
        active.append(request)
        time.sleep(0.1)
        active.pop()
        return steady(request)

    provider.script = two_at_a_time
    result = project.json(f"{RUN} --k 8 --workers 16")
    assert result["pass_rate"] == pytest.approx(0.6)
    assert result["errors"] < 50
