"""A user's project, worked on through the real command.

Its agent, judge and proposer are `cmd:` programs that ask this process, over loopback, what to do.
So a test decides each reply in Python and sees each call, while the programs run in the sandbox.
"""

import json
import re
import shlex
import socketserver
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import dataclass

import psutil

TASKS = ("alpha", "bravo", "charlie", "delta", "echo")
SKILL = "---\nname: {name}\ndescription: Does the jobs. Use for any job.\n---\n\nDo the job.\n"
PROGRAM = """#!/bin/bash
exec 3<>/dev/tcp/127.0.0.1/{port}
{{ printf '{role}\\0'; cat; printf '\\0'; cat "$CALIPER_SKILLS_DIR"/*/SKILL.md 2>&-; }} >&3
printf '\\0' >&3
eval "$(cat <&3)"
"""
BUSY = "exit 75"


@dataclass(frozen=True)
class Call:
    role: str
    number: int  # among this role's calls
    prompt: str
    skill: str

    @property
    def task(self):
        return "".join(self.prompt.split()[-1:])  # a killed run may have sent no prompt


def say(text, **report):
    """Shell code that answers so, and reports a cost or a model."""
    reporting = f'echo {shlex.quote(json.dumps(report))} >"$CALIPER_REPORT"; ' if report else ""
    return f"{reporting}printf %s {shlex.quote(text)}"


def rule(task):
    return f"Mind the {task[::-1]} step."


def obedient(call, **report):
    """Passes the tasks whose rule is in the skill."""
    return say("right" if rule(call.task) in call.skill else "wrong", **report)


def helpful(call, **report):
    """Proposes the rule for each task that it is shown and the skill lacks."""
    lacking = [t for t in TASKS if f"job {t}" in call.prompt and rule(t) not in call.prompt]
    edits = [{"old": "", "new": f"{rule(t)}\n", "why": "missed", "tasks": [t]} for t in lacking]
    return say(json.dumps({"edits": edits[:2]}), **report)


class Project:
    def __init__(self, folder):
        self.root, self.tmp, self.home = folder / "project", folder / "tmp", folder / "home"
        for each in (self.root, self.tmp, self.home):
            each.mkdir()
        self.agent, self.proposer, self.judge = obedient, helpful, None
        self.calls = []
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(self.home), "TMPDIR": str(self.tmp)}
        self._lock = threading.Lock()
        self._started = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.project = self
        for role in ("agent", "judge", "proposer"):
            program = PROGRAM.format(port=self._server.server_address[1], role=role)
            self.write(f"bin/{role}", program).chmod(0o755)
        engines = (("model", "agent"), ("judge-model", "judge"), ("proposer-model", "proposer"))
        lines = [f'{key} = "cmd:bin/{role}"\n' for key, role in engines]
        self.settings = self.write("caliper-opt.toml", "".join(lines) + "variants = false\n")
        self.skill = self.add_skill("jobs")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *error):
        for process in self._started:
            process.kill()
            process.communicate()
        self._server.shutdown()
        self._server.server_close()

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def add_skill(self, name, tasks=TASKS, knows=(), check=None):
        check = check or {"assert": "assert answer == 'right', 'a step was missed'"}
        suite = [{"name": task, "prompt": f"Do job {task}", **check} for task in tasks]
        self.write(f"skills/{name}/{name}.eval.yaml", json.dumps({"tasks": suite}))
        rules = "".join(f"{rule(task)}\n" for task in knows)
        return self.write(f"skills/{name}/SKILL.md", SKILL.format(name=name) + rules)

    def start(self, command, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        process = subprocess.Popen(
            [sys.executable, "-m", "caliper_opt", *shlex.split(command)],
            cwd=self.root,
            env=self.env,
            stdin=options.pop("stdin", subprocess.DEVNULL),
            text=True,
            **options,
        )
        self._started.append(process)
        return process

    def run(self, command, code=0, **options):
        process = self.start(command, **options)
        stdout, stderr = process.communicate(timeout=400)
        assert "Traceback" not in stderr, stderr
        assert process.returncode == code, stdout + stderr
        return subprocess.CompletedProcess(command, code, stdout, stderr)

    def json(self, command, code=0):
        return json.loads(self.run(f"{command} --json", code).stdout)

    def sql(self, query):
        with closing(sqlite3.connect(self.root / "runs/caliper-opt.db", timeout=30)) as database:
            return database.execute(query).fetchall()

    def count(self, role="agent"):
        return sum(call.role == role for call in self.calls)

    def leftovers(self):
        """Trial folders, and processes that still carry one's tag."""
        processes = psutil.process_iter(["environ"])
        tags = [(p.info["environ"] or {}).get("CALIPER_PROCESS_TAG", "") for p in processes]
        return [*self.tmp.iterdir(), *(tag for tag in tags if tag.startswith(str(self.tmp)))]

    def answer(self, role, prompt, skill):
        with self._lock:
            call = Call(role, self.count(role), prompt, skill)
            self.calls.append(call)
        return getattr(self, role)(call)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def one_line(text):
    return re.sub(r"\s+", " ", text)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        received = b""
        try:
            while received.count(b"\0") < 3:
                if not (chunk := self.request.recv(65536)):
                    return
                received += chunk
            reply = self.server.project.answer(*received.decode().split("\0")[:3])
            self.request.sendall(reply.encode())
        except ConnectionError:
            return  # the program was killed
