import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from caliper_opt.sandbox.boxes import sandbox_problem
from tests.support.project import TASKS, obedient, wait_for

distributed = pytest.importorskip("distributed", reason="needs the `cluster` extra")
pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="needs bubblewrap")


@pytest.fixture
def cluster(project, tmp_path):
    """A scheduler and two workers on loopback. To the workers the project's folder is empty."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, quiet = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    quiet += ["--dashboard-address", "127.0.0.1:0"]
    dask = [sys.executable, "-m", "dask"]
    blind = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        f'mount -t tmpfs tmpfs {project.root} && exec "$@"',
        "sh",
    ]
    worker = [*blind, *dask, "worker", address, *quiet, "--no-nanny", "--nthreads", "2"]
    commands = [[*dask, "scheduler", "--port", str(port), *quiet], worker, worker]
    (tmp_path / "dask").mkdir()
    env = project.env | {"TMPDIR": str(tmp_path / "dask")}
    processes = [subprocess.Popen(command, env=env, cwd=tmp_path) for command in commands]
    try:
        with distributed.Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield address, client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_run_outlives_a_worker(project, cluster, tmp_path):
    address, client, workers = cluster
    assert list(client.run(os.listdir, str(project.root)).values()) == [[], []]
    project.write("skills/jobs/want.txt", "right")
    project.write("skills/jobs/check.py", "assert answer == open('want.txt').read()\n")
    project.add_skill("jobs", knows=TASKS[:3], check={"assert": "check.py", "files": ["want.txt"]})
    agent = shutil.copy(project.root / "bin/agent", tmp_path / "agent")
    project.agent = lambda call: "sleep 600" if call.number == 6 else obedient(call)

    process = project.start(f"run skills/jobs --k 4 --model cmd:{agent} --cluster {address} --json")

    def stalled_worker():
        for worker in workers:
            for child in psutil.Process(worker.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if child.name() == "sleep":
                        return worker
        return None

    wait_for(lambda: project.count() >= 7 and stalled_worker())
    stalled_worker().kill()
    stdout, stderr = process.communicate(timeout=200)
    assert process.returncode == 0, stderr
    result = json.loads(stdout)
    assert result["pass_rate"] == pytest.approx(0.6)
    assert all(task["passed"] + task["failed"] == 4 for task in result["tasks"])
    assert 1 <= result["errors"] <= 2
    assert project.count() <= result["trials"] == 20 + result["errors"]


def test_a_search_runs_there_and_leaves_nothing(project, cluster, tmp_path):
    address, _, workers = cluster
    agent = shutil.copy(project.root / "bin/agent", tmp_path / "agent")
    options = f"--max-trials 70 --model cmd:{agent} --cluster {address}"
    assert project.json(f"improve skills/jobs {options}")["verdict"] == "improved"
    wait_for(lambda: not list((tmp_path / "dask").rglob("caliper-opt-*")))
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(worker.pid).children(recursive=True)
            assert all(child.status() == psutil.STATUS_ZOMBIE for child in children)
