"""Running a backend against the stand-in, in an environment with nothing of the machine's."""

import json
import os
import threading
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from caliper_opt.agents.base import Assignment
from caliper_opt.agents.engines import open_agent, open_model, parse_engine
from caliper_opt.prompts import load_prompts
from caliper_opt.records.skills import File, Skill
from caliper_opt.records.tasks import Conditions, Task
from caliper_opt.records.trials import Isolation
from caliper_opt.sandbox.boxes import open_box, sandbox_problem
from tests.support.standin import Say, StandIn

APIS = ("claude-api", "openai-api", "openai-compatible")
CLIS = ("claude-code", "codex", "pi")
DONE = Say("Done.")
TOOLS = os.environ.get("CALIPER_TEST_TOOLS", "")


def make_skill(name, text="Say hello.", files=()):
    source = f"---\nname: {name}\ndescription: For {name} work.\n---\n\n{text}\n"
    return Skill(name, (File("SKILL.md", source.encode()), *files))


def steps(*actions):
    """A script that takes the next action after each tool result. One may be a function."""

    def script(request):
        action = actions[min(len(request.results), len(actions) - 1)]
        return action(request) if callable(action) else action

    return script


def shell(command):
    return lambda request: request.shell(command)


def load(skill):
    return lambda request: request.load(skill)


@dataclass
class Rig:
    folder: Path
    server: StandIn
    patch: pytest.MonkeyPatch
    name: str = ""
    sandbox: bool = True

    def __post_init__(self):
        self.home, self.project = self.folder / "home", self.folder / "project"
        self.home.mkdir()
        self.project.mkdir()
        self.stop = threading.Event()
        for name in list(os.environ):
            self.patch.delenv(name)
        self.export(HOME=str(self.home), PATH="/usr/bin:/bin", **self.server.environment())

    def export(self, **variables):
        for name, value in variables.items():
            self.patch.delenv(name, False) if value is None else self.patch.setenv(name, value)

    def use(self, backend):
        self.name = backend.replace("openai-compatible", "openai-api")
        if backend == "openai-api":
            self.export(CALIPER_OPENAI_RESPONSES="1")
        if backend in CLIS:
            _require_clis()
            self.export(PATH=f"{TOOLS}/clis/node_modules/.bin:{TOOLS}/node/bin:/usr/bin:/bin")
        return self

    def write(self, path, content, mode=0o644):
        """A file in the user's home, or at an absolute path."""
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        path.chmod(mode)
        return path

    @property
    def isolation(self):
        return Isolation(str(self.folder / "scratch"), (str(self.project),), self.sandbox)

    @property
    def model(self):
        return open_model(parse_engine(self.name), self.isolation, self.stop)

    def act(self, script=DONE, task=None, skill=None, neighbours=(), timeout=300, **more):
        """The episode. `more` are the suite's conditions, and `allow_accounts`."""
        self.server.script = script if callable(script) else lambda request: script
        accounts, task = more.pop("allow_accounts", False), task or Task("t", "Greet Ada.")
        conditions, prompts = Conditions(**more), load_prompts()
        given = (task, skill, neighbours, conditions, prompts, timeout, self.stop)
        assignment = Assignment(*given, allow_accounts=accounts, under_test="greeter")
        agent = open_agent(parse_engine(self.name))
        assert agent.cannot(task, conditions) == ""
        with open_box(self.isolation, self.stop, conditions.extra_path) as box:
            episode = agent.act(assignment, box)
            self.files = {p.name: p.read_bytes() for p in box.host_path(box.work).glob("*.txt")}
        return episode


def require_sandbox():
    if problem := sandbox_problem():
        pytest.skip(problem)


def _require_clis():
    if not TOOLS:
        pytest.skip("The agent CLIs are needed: run .ci/install-clis DIR, set CALIPER_TEST_TOOLS")
    if not Path(TOOLS, "clis/node_modules/.bin/claude").exists():
        pytest.fail(f"CALIPER_TEST_TOOLS has no CLIs. Run: .ci/install-clis {TOOLS}")
    if [name for name, state in psutil.net_if_stats().items() if state.isup] != ["lo"]:
        pytest.skip("The agent CLIs run only without a network: use .ci/loopback-only pytest")
    require_sandbox()


@pytest.fixture
def rig(tmp_path, monkeypatch):
    with StandIn() as server:
        yield Rig(tmp_path, server, monkeypatch)
