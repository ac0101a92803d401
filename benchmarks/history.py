"""How fast the store writes, and how fast the commands and the report read it.

    python benchmarks/history.py

The runs are made up, and go through the real store and commands. Opening the report needs
playwright and `chromium`.
"""

import json
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from caliper_opt.jobs.applying import apply_version
from caliper_opt.records.engines import Engine, Prompts
from caliper_opt.records.evidence import Arm, Conclusion, Decision, PairedCounts, Plan, Tally
from caliper_opt.records.proposals import VettedProposal
from caliper_opt.records.runs import Charge, Ending, Run, Settings, Snapshot, Spend
from caliper_opt.records.skills import Edit, Version, VettedEdit
from caliper_opt.records.tasks import Suite, Task
from caliper_opt.records.trials import Check, Episode, Step, Trial, TrialResult
from caliper_opt.skill.edits import apply_edits
from caliper_opt.skill.loading import load_skill
from caliper_opt.store.store import Store

TASKS = [f"task-{number}" for number in range(20)]
TRIALS_PER_EDIT = 10
KEPT_PER_RUN = 3
DICE = random.Random(0)


def new_id():
    return f"{DICE.getrandbits(48):012x}"


class MadeUpRun:
    """Half its trials screen edits, and half confirm the best version, which is then applied."""

    def __init__(self, store, skill_file, transcript_size):
        self.store, self.transcript_size = store, transcript_size
        skill, engine = load_skill(skill_file), Engine("claude-api", "a-model")
        self.original = self.best = Version(skill)
        settings, path = Settings((engine,), engine, engine), str(skill_file)
        self.run = Run(new_id(), "improve", time.time(), skill.name, path, "", skill.id, settings)
        suite = Suite("", tuple(Task(name, f"Do {name}.") for name in TASKS))
        store.start(self.run, Snapshot(suite, skill, (), Prompts()))

    def play(self, trials):
        edits = trials // 2 // TRIALS_PER_EDIT
        for number in range(edits):
            self.screen(kept=number % (edits // KEPT_PER_RUN) == 1)
        arms = (Arm("original", self.original), Arm("candidate", self.best))
        slots = tuple((TASKS[slot // 2 % len(TASKS)], slot % 2) for slot in range(trials // 2))
        self.store.add(self.run.id, Plan("confirm", arms, slots))
        for task, arm in slots:
            self.trial(arms[arm].version, task, "confirm", arm)
        counts = tuple(PairedCounts(task, Tally(2, 3), Tally(4, 1)) for task in TASKS)
        found = Conclusion("improved", "untested", "Made up.", self.original, self.best, 0.4)
        found = replace(found, interval=(0.3, 0.5), counts=counts)
        self.store.add(self.run.id, Ending(found, Spend(trials, 0, edits, trials / 100, 60)))
        apply_version(self.store, self.run, None)

    def screen(self, kept):
        task = DICE.choice(TASKS)
        failure = self.trial(self.best, task, "search")
        vetted = VettedEdit(new_id(), Edit("", f"Follow rule {new_id()}.\n", (task,), "A reason."))
        proposal = VettedProposal(new_id(), self.best, (failure,), (vetted,), prompt="x" * 20_000)
        self.store.add(self.run.id, proposal)
        tried = Version(apply_edits(self.best.skill, [vetted.edit]), (*self.best.edits, vetted.id))
        for _ in range(TRIALS_PER_EDIT - 1):
            self.trial(tried, DICE.choice(TASKS), "search")
        counts, after = (
            (PairedCounts(task, Tally(1, 3), Tally(3, 1)),),
            tried if kept else self.best,
        )
        decision = Decision((vetted.id,), kept, "Made up.", counts, 0.1, (0, 0.2), self.best, after)
        self.store.add(self.run.id, decision)
        self.best = after

    def trial(self, version, task, phase, arm=0):
        passed = DICE.random() < 0.6
        status, feedback = ("pass", "") if passed else ("fail", "The answer was wrong.")
        trial = Trial(new_id(), version.skill.id, version.edits, task, phase, status, feedback, arm)
        steps = (Step("tool_result", DICE.randbytes(self.transcript_size // 20).hex()),) * 10
        checks = (Check("assert", passed, feedback),)
        result = TrialResult(status, feedback, Episode("An answer.", steps), checks)
        self.store.add(self.run.id, Charge(trial.id, "trial", 0.01, 0))
        self.store.add_trial(self.run.id, replace(trial, cost=0.01), result, version)
        return trial.id


def new_project(folder):
    skill_file = folder / "skill" / "SKILL.md"
    skill_file.parent.mkdir(parents=True)
    lines = "".join(f"Instruction {number} of the first draft.\n" for number in range(100))
    skill_file.write_text(f"---\nname: skill\ndescription: Made up.\n---\n{lines}")
    return Store(folder / "runs"), skill_file


def command(folder, *words):
    """Its output, and its median wall and CPU seconds over three runs, start-up included."""
    walls, cpus = [], []
    for _ in range(3):
        wall, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        line = [sys.executable, "-m", "caliper_opt", *words]
        output = subprocess.run(line, cwd=folder, check=True, capture_output=True).stdout
        walls.append(time.perf_counter() - wall)
        cpus.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu)
    return output, f"{statistics.median(walls):.2f} s ({statistics.median(cpus):.2f} s of CPU)"


def writing(folder, trials=20_000, parts=4):
    print(f"Storing {trials:,} trials with 50 kB transcripts")
    store, skill_file = new_project(folder)
    with store:
        run = MadeUpRun(store, skill_file, 50_000)
        for part in range(1, parts + 1):
            started = time.process_time()
            for _ in range(trials // parts):
                run.trial(run.best, DICE.choice(TASKS), "search")
            each = 1000 * (time.process_time() - started) / (trials // parts)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"  part {part} of {parts}: {each:.2f} ms of CPU a trial, peak {peak:.0f} MB")


def reading(folder, runs, trials):
    print(f"Reading {runs} runs of {trials:,} trials")
    store, skill_file = new_project(folder)
    with store:
        for _ in range(runs):
            last = MadeUpRun(store, skill_file, 1000)
            last.play(trials)
        trial = store.database.query("select max(id) from trials")[0][0]
    version, edit = last.best.skill.id, last.best.edits[0]
    commands = {
        "history": ["history"],
        "history --json": ["history", "--json"],
        "show RUN": ["show"],
        "show VERSION": ["show", version],
        "show EDIT": ["show", edit],
        "show TRIAL": ["show", trial],
        "blame": ["blame", "skill"],
    }
    for name, words in commands.items():
        print(f"  {name:<15} {command(folder, *words)[1]}")


def reporting(folder, trials=2000):
    from playwright.sync_api import sync_playwright

    print(f"The report of {trials:,} trials with 50 kB transcripts")
    store, skill_file = new_project(folder)
    with store:
        MadeUpRun(store, skill_file, 50_000).play(trials)
    output, seconds = command(folder, "report", "--json")
    page_file = Path(json.loads(output)["path"])
    print(f"  written in {seconds}, {page_file.stat().st_size / 1000:.0f} kB")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        page.goto(page_file.as_uri())
        page.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
        print(f"  opened in {time.perf_counter() - started:.2f} s")


def main():
    jobs = [(writing,), (reading, 250, 400), (reading, 1, 100_000), (reporting,)]
    for job, *sizes in jobs:
        with tempfile.TemporaryDirectory() as folder:
            job(Path(folder), *sizes)


if __name__ == "__main__":
    main()
