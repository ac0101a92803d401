"""Race `improve` against the `gepa` package, with the local model as agent and proposer for both.

    pip install -e ".[local,bench]"
    python benchmarks/race/race.py FOLDER

Each tool gets an example's `given` tasks and the same number of trials, and has its own defaults
otherwise. What it hands over is scored on the `fresh` tasks. Results are added to
FOLDER/results.jsonl as they come, and a second call goes on where the first stopped.
"""

import json
import shutil
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import gepa
from gepa.core.adapter import EvaluationBatch

import caliper_opt
from caliper_opt.harness.requests import task_request
from caliper_opt.harness.trial import run_trial
from caliper_opt.jobs.choices import checked
from caliper_opt.jobs.launching import draft
from caliper_opt.jobs.workspace import isolated
from caliper_opt.models.base import Message, Query
from caliper_opt.models.local import DEFAULT_MODEL, LocalModel, prepare
from caliper_opt.records.tasks import Task
from caliper_opt.records.trials import TrialRequest
from caliper_opt.skill.frontmatter import split
from caliper_opt.skill.loading import skill_from_text
from caliper_opt.suite.finding import resolve

EXAMPLES = ("shopping-line", "alert-title")
SEEDS = (1, 2)
TRIALS = 100
FRESH_K = 2
REFLECTION_TOKENS = 600
HERE = Path(__file__).parent

Row = dict[str, Any]


class Adapter:
    """GEPA rewrites the body of the skill. Its trials and feedback come from our harness."""

    propose_new_texts = None

    def __init__(self, request: TrialRequest, frontmatter: str) -> None:
        self._request, self._frontmatter = request, frontmatter
        self.trials = 0

    def evaluate(self, batch: list[Task], candidate: Row, capture_traces: bool = False) -> Any:
        skill = skill_from_text(self._frontmatter + candidate["body"])
        requests = [replace(self._request, task=task, skill=skill) for task in batch]
        results = [run_trial(request, threading.Event()) for request in requests]
        if errors := [result.feedback for result in results if result.status == "error"]:
            raise SystemExit(f"A trial could not be scored: {errors[0]}")
        self.trials += len(batch)
        traces = [
            {
                "Inputs": task.prompt,
                "Generated Outputs": result.episode.answer,
                "Feedback": result.feedback or "Correct.",
            }
            for task, result in zip(batch, results, strict=True)
        ]
        return EvaluationBatch(traces, [float(r.status == "pass") for r in results], traces)

    def make_reflective_dataset(self, candidate: Row, batch: Any, components: Any) -> Row:
        return {"body": batch.trajectories}


def reflect(prompt: str) -> str:
    query = Query("", (Message("user", prompt),), max_tokens=REFLECTION_TOKENS, timeout=1800)
    return LocalModel(DEFAULT_MODEL).complete(query).message.text


def with_gepa(suite: Path, seed: int, folder: Path) -> Row:
    launch = draft("run", resolve(suite), checked(model="local"))
    snapshot, tasks = launch.snapshot, list(launch.snapshot.suite.tasks)
    frontmatter, body = split(snapshot.skill.text)
    with isolated(launch.run, snapshot, folder) as isolation:
        request = task_request(snapshot, launch.run.settings, isolation, tasks[0], None)
        adapter = Adapter(request, frontmatter)
        found = gepa.optimize(
            seed_candidate={"body": body},
            trainset=tasks,
            valset=tasks,
            adapter=adapter,
            reflection_lm=reflect,
            max_metric_calls=TRIALS,
            seed=seed,
        )
    scores = found.val_aggregate_scores
    text = frontmatter + found.best_candidate["body"]
    return {"skill": text, "claimed": scores[found.best_idx] - scores[0], "trials": adapter.trials}


def with_caliper_opt(suite: Path, seed: int, folder: Path) -> Row:
    found = caliper_opt.improve(
        suite, model="local", max_trials=TRIALS, seed=seed, runs_dir=folder / "runs"
    )
    facts = {"verdict": found.verdict, "transfer": found.transfer, "trials": found.trials}
    return {"skill": found.skill, "claimed": found.gain, **facts}


def untouched(suite: Path, seed: int, folder: Path) -> Row:
    return {"skill": resolve(suite).require_skill().text}


def on_fresh_tasks(example: str, text: str, folder: Path) -> Row:
    copy = shutil.copytree(HERE / example, folder / "scoring", dirs_exist_ok=True)
    (copy / "skill/SKILL.md").write_text(text)
    score = caliper_opt.evaluate(
        copy / "fresh.eval.yaml", model="local", k=FRESH_K, runs_dir=folder / "runs"
    )
    return {"fresh": score.pass_rate, "fresh_interval": score.interval}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "results.jsonl"
    log.touch()
    done = {tuple(json.loads(line)["entry"]) for line in log.read_text().splitlines()}
    entries = [(example, 0, untouched) for example in EXAMPLES]
    entries += [
        (e, s, tool) for s in SEEDS for e in EXAMPLES for tool in (with_caliper_opt, with_gepa)
    ]
    prepare(DEFAULT_MODEL)
    for example, seed, tool in entries:
        if (entry := (example, seed, tool.__name__)) not in done:
            began = time.monotonic()
            row = tool(HERE / example / "given.eval.yaml", seed, folder)
            row |= {"entry": entry, "seconds": round(time.monotonic() - began)}
            row |= on_fresh_tasks(example, row["skill"], folder)
            with log.open("a") as file:
                print(json.dumps(row), file=file)
    for line in log.read_text().splitlines():
        print({key: value for key, value in json.loads(line).items() if key != "skill"})


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
