import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from caliper_opt.errors import Faulted
from caliper_opt.records.trials import Isolation
from caliper_opt.sandbox import seatbelt
from caliper_opt.sandbox.base import Command
from caliper_opt.sandbox.boxes import open_box, sandbox_problem, sweep
from caliper_opt.sandbox.layout import View, plan
from caliper_opt.sandbox.process import MAX_OUTPUT
from tests.support.trials import (
    needs_bubblewrap,
    processes_with,
    program,
    with_and_without_sandbox,
)


@pytest.fixture
def boxes(tmp_path):
    def boxes(sandbox=True, hidden=(), **options):
        isolation = Isolation(str(tmp_path / "scratch"), tuple(map(str, hidden)), sandbox)
        return open_box(isolation, threading.Event(), **options)

    return boxes


def sh(box, script, timeout=60, **options):
    return box.run(Command(["/bin/sh", "-c", script], timeout, **options))


def all_ended(word):
    return not psutil.wait_procs(processes_with(word), timeout=30)[1]


@with_and_without_sandbox
def test_the_environment_holds_only_what_is_needed(boxes, sandbox, monkeypatch):
    monkeypatch.setenv("PRIVATE", "x")
    with boxes(sandbox) as box:
        lines = box.run(Command(["env"], 60, env={"GIVEN": "1"})).stdout.splitlines()
    names = {line.partition("=")[0] for line in lines} - {"PWD"}
    assert names == {
        *("HOME", "TMPDIR", "PATH", "LANG", "GIVEN"),
        "CALIPER_PORT",
        "CALIPER_PROCESS_TAG",
    }


@with_and_without_sandbox
def test_large_input_and_output_flow_at_once_and_are_capped(boxes, sandbox):
    data, lengths = b"a" + b"x" * 5_000_000 + b"\n\xe2\x80\xa8\xff\nlast", []
    with boxes(sandbox) as box:
        done = sh(box, "cat", stdin=data, on_line=lambda line: lengths.append(len(line)))
        ignored = sh(box, "exit 3", stdin=data)
    assert lengths == [5_000_001, 4, 4]
    assert len(done.stdout) < MAX_OUTPUT + 100
    assert done.stdout.startswith("ax") and done.stdout.endswith("\u2028\ufffd\nlast")
    assert (done.code, ignored.code) == (0, 3)


@with_and_without_sandbox
def test_the_ways_a_command_ends(boxes, sandbox):
    with boxes(sandbox) as box:
        assert sh(box, "echo a; sleep 600", on_line=lambda line: True).code is None
        assert sh(box, "sleep 600", should_end=lambda: True).code is None
        assert sh(box, "exec >&- 2>&-; sleep 600", timeout=0.1).timed_out
        assert sh(box, "sleep 600 & echo left").stdout == "left\n"
        assert sh(box, "kill -9 $$").code == 137
        assert box.run(Command(["no-such-program"], 60)).code == 127


@with_and_without_sandbox
def test_a_timeout_leaves_no_process_or_folder(boxes, sandbox, tmp_path):
    word, detach = f"600.{time.time_ns()}", "setsid" if shutil.which("setsid") else ""
    with boxes(sandbox) as box:
        script = f"mkdir -p a/b; chmod 0 a/b a; ({detach} sleep {word} &); sleep {word}"
        assert sh(box, script, timeout=0.5).timed_out
    assert all_ended(word)
    assert list((tmp_path / "scratch").iterdir()) == []


@with_and_without_sandbox
def test_nothing_is_left_after_kill_9_and_a_sweep(tmp_path, sandbox):
    word, scratch, mine = f"600.{time.time_ns()}", tmp_path / "scratch", tmp_path / "mine"
    mine.write_text("the user's")
    script = f"""
import os, threading
from caliper_opt.records.trials import Isolation
from caliper_opt.sandbox.boxes import Command, open_box
isolation, die = Isolation({str(scratch)!r}, (), {sandbox}), lambda _: os.kill(os.getpid(), 9)
with open_box(isolation, threading.Event(), (), [{str(mine)!r}]) as box:
    box.run(Command(["sh", "-c", "echo; sleep {word}"], 600, on_line=die))
"""
    assert subprocess.run([sys.executable, "-"], input=script.encode()).returncode == -9
    assert all_ended(word) if sandbox else processes_with(word)
    sweep(scratch)
    assert all_ended(word)
    assert list(tmp_path.iterdir()) == [mine]
    assert mine.read_text() == "the user's"


@needs_bubblewrap
def test_what_an_agent_sees(boxes, tmp_path, monkeypatch):
    for name in ("home/notes", "project/suite.yaml", "project/runs/db", "project/readme", "other"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{name}\n")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    hidden = [tmp_path / "project/suite.yaml", tmp_path / "project/runs"]
    with boxes() as neighbour, boxes(hidden=hidden) as box:
        sh(neighbour, "echo theirs | tee file /tmp/file")
        reveal = [tmp_path, tmp_path / "home"]
        seen = sh(box, f"find {tmp_path} /tmp/file . -type f -exec cat {{}} +", reveal=reveal)
        assert sorted(seen.stdout.split()) == ["other", "project/readme"]
        assert sh(box, f"echo x > {tmp_path}/other", reveal=reveal).code
        assert sh(box, "test -w /usr || test -w /etc").code
        assert sh(box, f"test -e /proc/{os.getpid()}/cwd/pyproject.toml").code
        assert set(sh(box, "ls /run").stdout.split()) <= {"caliper", *resolver_folders()}


def resolver_folders():
    return Path("/etc/resolv.conf").resolve().parts


@needs_bubblewrap
def test_a_socket_in_a_hidden_folder_is_out_of_reach(boxes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as server, boxes() as box:
        server.bind("service.sock")
        assert sh(box, f"test -S {tmp_path}/service.sock", reveal=[tmp_path]).code == 0
        assert sh(box, f"test -S {tmp_path}/service.sock").code == 1


@needs_bubblewrap
def test_programs_in_the_hidden_home_still_run(boxes, tmp_path, monkeypatch):
    home = tmp_path / "home"
    venv = home / ".local/share/pipx/venvs/tool"
    program(venv / "bin/tool", 'cat "$(dirname "$(readlink -f "$0")")/../pyvenv.cfg"')
    (venv / "pyvenv.cfg").write_text("installed")
    (home / ".local/bin").mkdir()
    (home / ".local/bin/tool").symlink_to("../share/pipx/venvs/tool/bin/tool")
    program(home / ".cargo/bin/other", "echo other")
    for secret in (".cargo/credentials.toml", ".local/share/keyring"):
        (home / secret).write_text("secret")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}/.cargo/bin:{home}:{os.environ['PATH']}")
    with boxes() as box:
        assert sh(box, f"other; tool; grep -r secret {home}").stdout == "other\ninstalled"


@needs_bubblewrap
def test_a_link_left_where_a_mount_goes_leads_nowhere(boxes, tmp_path):
    for name in ("shown/inner", "outside"):
        (tmp_path / name).mkdir(parents=True)
    with boxes(hidden=[tmp_path / "shown/inner"]) as box:
        sh(box, f"mkdir -p {tmp_path}; ln -s {tmp_path}/outside {tmp_path}/shown")
        assert sh(box, f"touch {tmp_path}/shown/inner/x", reveal=[tmp_path / "shown"]).code == 0
    assert (
        list((tmp_path / "outside").iterdir()) == list((tmp_path / "shown/inner").iterdir()) == []
    )


@needs_bubblewrap
def test_a_shared_path_is_writable_wherever_it_lies(boxes):
    path = f"/caliper-test-{time.time_ns()}/out.txt"
    with boxes(shared=[path]) as box:
        assert sh(box, f"mkdir -p $(dirname {path}) && echo a > {path}").code == 0
        assert sh(box, f"cat {path}; test ! -w /usr").stdout == "a\n"
    assert not Path(path).parent.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_a_missing_or_failing_sandbox_is_named(boxes, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    assert "apt-get install bubblewrap" in sandbox_problem()
    fails = "echo 'bwrap: No permissions' >&2; exit 1"
    monkeypatch.setenv("PATH", str(program(tmp_path / "never/bwrap", fails).parent))
    assert "No permissions" in sandbox_problem()
    later = program(tmp_path / "later/bwrap", f'case "$*" in *--chdir*) {fails};; esac')
    monkeypatch.setenv("PATH", str(later.parent))
    with boxes() as box, pytest.raises(Faulted, match="The sandbox failed"):
        sh(box, "true")


def test_the_macos_profile_lets_the_narrower_rule_win(tmp_path):
    tool = program(tmp_path.resolve() / 'a "b"/tool', "")
    layers = plan(View(str(tmp_path / "scratch"), (str(tool),), "", (), ()))
    rules = seatbelt.profile(layers, [str(tool.parent)]).splitlines()
    assert rules[:3] == ["(version 1)", "(allow default)", "(deny file-write*)"]
    assert f'(deny file-read-data (subpath "{Path.home().resolve()}"))' in rules
    assert rules[-1].startswith("(allow file-read-data file-write* ")
    assert rules[-1].endswith('a \\"b\\""))')
