"""What `audit` found."""

from dataclasses import asdict

from caliper_opt.authoring.audit import Audit
from caliper_opt.authoring.judge_agreement import Agreement
from caliper_opt.views import wording
from caliper_opt.views.documents import Document
from caliper_opt.views.numbers import count
from caliper_opt.views.terminal import console, heading, indented, labelled, styled

MOST_NAMED = 5


def print_audit(audit: Audit) -> None:
    out, last = console(), None
    for finding in audit.findings:
        if finding.task != last:
            out.print(heading(last := finding.task))
        out.print(indented(finding.problem))
    found = count(len(audit.findings), "finding") if audit.findings else "No findings"
    tasks = count(len(audit.suite.tasks), "task")
    scope = ", before it stopped" if audit.stopped else ""
    out.print(heading(f"{found} in {tasks}{scope}."))
    if not audit.run:
        out.print(styled("Only the free checks were made: no agent ran, and no judge was asked."))
        return
    facts = [("Run", audit.run.id), ("Cost", wording.spend_phrase(audit.spend))]
    if judge := audit.judge:
        facts += _agreement("itself", judge.with_itself)
        facts += _agreement("the assertions", judge.with_assertions)
    out.print(labelled(facts))


def audit_json(audit: Audit) -> Document:
    return {
        "suite": audit.suite.path,
        "tasks": len(audit.suite.tasks),
        "findings": [asdict(finding) for finding in audit.findings],
        "judge": audit.judge and asdict(audit.judge),
        "run": audit.run and audit.run.id,
        "trials": audit.spend.trials,
        "cost": audit.spend.cost,
    }


def _agreement(other: str, agreement: Agreement) -> list[tuple[str, str]]:
    if not agreement.compared:
        return []
    text = f"agrees with {other} on {agreement.agreed} of {count(agreement.compared, 'answer')}"
    named = ", ".join(agreement.tasks[:MOST_NAMED]) + ", ..." * (len(agreement.tasks) > MOST_NAMED)
    return [("Judge", f"{text}; it differs on: {named}" if named else text)]
