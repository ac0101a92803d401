"""The `cmd:` backend."""

import subprocess
import sys
from dataclasses import replace

import pytest

from caliper_opt.agents.engines import open_model, parse_engine, require_ready
from caliper_opt.errors import CannotRun, Faulted
from caliper_opt.models.base import Message, Query
from caliper_opt.records.tasks import Task
from tests.support.engines import make_skill, require_sandbox

QUERY = Query("Be fair.", (Message("user", "Grade this."),))
TRIGGER = Task("t", "Hi", activates=("greeter",))


def program(rig, script, first_line="#!/bin/sh"):
    """It lies in the project's folder, which trials cannot see."""
    rig.name = f"cmd:{rig.write(rig.project / 'my agent', f'{first_line}{chr(10)}{script}', 0o755)}"
    return rig


def test_prompt_in_answer_out(rig):
    script = 'wc -c | tr -d " "; tail -n 1 "$CALIPER_SKILLS_DIR/greeter/SKILL.md"; echo > here.txt'
    episode = program(rig, script).act(task=Task("t", "x" * 140_000), skill=make_skill("greeter"))
    assert (episode.answer, episode.failure) == ("140000\nSay hello.", "")
    assert "here.txt" in rig.files


def test_odd_output_is_kept(rig):
    script = r"printf 'a\342\200\250b\377'; printf '\377' >&2"
    assert program(rig, script).act().answer == "a\u2028b\ufffd"


def test_it_sees_only_what_is_passed(rig):
    require_sandbox()
    shown, unseen = rig.write("lib/shown", "shown"), rig.project / "*.py"
    rig.write(rig.project / "checks.py", "checks")
    rig.export(MINE="mine", OTHER="other", CALIPER_PASS_ENV="MINE, UNSET")
    rig.export(CALIPER_PASS_PATHS=str(shown.parent))
    episode = program(rig, f'echo "$MINE$OTHER$ANTHROPIC_API_KEY"; cat {shown} {unseen}').act()
    assert episode.answer == "mine\nshown"


def test_a_script_can_use_the_projects_virtual_environment(rig):
    venv = rig.project / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    rig.write(next(venv.glob("lib/*/site-packages")) / "mine.py", "print('imported')")
    episode = program(rig, "import mine", f"#!{venv}/bin/python").act()
    assert (episode.answer, episode.failure) == ("imported", "")


def test_an_exit_status_is_a_fail_for_an_agent_and_an_error_for_a_judge(rig):
    program(rig, "echo 429 rate limit >&2; exit 3")
    assert "status 3" in rig.act().failure
    with pytest.raises(Faulted, match="status 3"):
        rig.model.complete(QUERY)


def test_75_is_tried_again_and_what_it_spent_is_counted(rig):
    with pytest.raises(Faulted) as caught:
        program(rig, """echo '{"cost": 0.25}' > "$CALIPER_REPORT"; exit 75""").act()
    assert (caught.value.fault.kind, caught.value.usage.cost) == ("transient", 0.25)


def test_a_timeout_is_a_fail(rig):
    assert "did not finish" in program(rig, "sleep 600").act(timeout=0.3).failure


def test_a_judge_gets_system_and_user_text_and_can_be_priced(rig):
    engine = replace(parse_engine(program(rig, "cat").name), price=(1e6, 0.0))
    reply = open_model(engine, rig.isolation, rig.stop).complete(QUERY)
    assert (reply.message.text, reply.usage.cost) == ("Be fair.\n\nGrade this.", 6)


def test_activation_is_reported_or_refused(rig):
    report = """echo '{"activated": ["greeter"], "model": "m"}' > "$CALIPER_REPORT" """
    episode = program(rig, report).act(task=TRIGGER)
    assert (episode.activated, episode.model) == (("greeter",), "m")
    with pytest.raises(Faulted, match="CALIPER_REPORT") as caught:
        program(rig, "true").act(task=TRIGGER)
    assert caught.value.fault.kind == "fatal"


def test_a_bad_report_names_the_key(rig):
    with pytest.raises(Faulted, match="cost"):
        program(rig, """echo '{"cost": -1}' > "$CALIPER_REPORT" """).act()


@pytest.mark.parametrize(
    ("text", "mode", "fix"),
    [
        ("#!/bin/sh\n", 0o644, "chmod"),
        ("echo hi\n", 0o755, "no #! line"),
        ("#!/bin/sh\r\n", 0o755, "line ends"),
        ("#!/usr/bin/env no-such-language\n", 0o755, "interpreter"),
    ],
)
def test_a_program_that_cannot_start_is_refused_with_the_fix(rig, text, mode, fix):
    with pytest.raises(CannotRun, match=fix):
        require_ready(parse_engine(f"cmd:{rig.write('agent', text, mode)}"))
