"""Drafts as a model would write them, and a bench on which to try them."""

import json
import threading

from caliper_opt.authoring.bench import Bench
from tests.support.trials import Project, task


def draft(prompt, answer, **fields):
    return {"prompt": prompt, "answer": answer, "assert": f"assert answer == {answer!r}"} | fields


def drafts(*tasks):
    return json.dumps({"tasks": tasks})


def sums(*pairs):
    return [
        task(f"assert answer == '{a + b}'", f"Add {a} and {b}.", name=f"t{a}") for a, b in pairs
    ]


def bench_for(folder, tasks, model="exit 1", sandbox=True):
    """`model` is a shell script, which stands for the proposer and the judge."""
    project = Project(folder, sandbox)
    snapshot, settings = project.prepared(tasks, judge=model)
    return Bench(snapshot, settings, project.isolation, threading.Event())


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
