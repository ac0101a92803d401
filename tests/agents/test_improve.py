"""A whole `improve` on each backend, as agent and as proposer."""

import json
import subprocess
import sys

import pytest

from tests.support.engines import APIS, CLIS, make_skill, require_sandbox
from tests.support.standin import Say

RULE = "Always greet with the word ahoy."
EDITS = json.dumps({"edits": [{"old": "", "new": RULE, "why": "House style.", "tasks": ["ada"]}]})
SUITE = """
tasks:
  - name: ada
    prompt: Greet Ada.
    assert: assert answer.startswith("Ahoy")
"""


def script(request):
    if not request.tools:
        return Say(EDITS)
    if "Be polite." not in request.text:
        return request.load("greeter")
    return Say("Ahoy, Ada." if RULE in request.text else "Hello, Ada.")


def improve(rig, model):
    rig.write(rig.project / "greeter/SKILL.md", make_skill("greeter", "Be polite.").text)
    rig.write(rig.project / "greeter/greeter.eval.yaml", SUITE)
    command = [
        sys.executable,
        "-m",
        "caliper_opt",
        "improve",
        "greeter",
        "--json",
        "--model",
        model,
    ]
    options = ["--max-trials", "40", "--workers", "2", "--timeout", "600", "--no-variants"]
    done = subprocess.run(command + options, cwd=rig.project, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("backend", [*APIS, *CLIS])
def test_improve(rig, backend):
    require_sandbox()
    rig.use(backend).server.script = script
    result = improve(rig, rig.name)
    assert (result["verdict"], result["gain"]) == ("improved", 1.0), result


def test_improve_with_a_program(rig):
    program = f"""#!/bin/sh
if [ -z "$CALIPER_SKILLS_DIR" ]; then echo '{EDITS}'
elif grep -q ahoy "$CALIPER_SKILLS_DIR/greeter/SKILL.md"; then echo Ahoy
else echo Hello; fi
"""
    rig.write(rig.project / "agent.sh", program, 0o755)
    assert improve(rig, "cmd:agent.sh")["verdict"] == "improved"
