"""One attempt at a trial or a proposal, and the record that it leaves."""

import secrets
import time
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Protocol

from caliper_opt.errors import Faulted
from caliper_opt.harness.budget import WorkKind
from caliper_opt.records.engines import Fault
from caliper_opt.records.proposals import Brief, Proposal, VettedProposal
from caliper_opt.records.skills import Edit, Version, VettedEdit
from caliper_opt.records.trials import Trial, TrialOrder, TrialResult
from caliper_opt.redaction import Redactor, redact

Role = tuple[WorkKind, Hashable]  # who works, and on what
FEEDBACK_CHARS = 4000


def new_id() -> str:
    return secrets.token_hex(6)


class Work(Protocol):
    """How trials and proposals get done. Called from several threads."""

    def trial(self, order: TrialOrder, unjudged: TrialResult | None) -> TrialResult:
        """With `unjudged`, only ask the judge again."""

    def propose(self, brief: Brief) -> Proposal:
        """Raises Faulted."""

    def vet(self, parent: Version, edit: Edit, id: str) -> VettedEdit: ...


@dataclass(eq=False)
class TrialAttempt:
    order: TrialOrder
    unjudged: TrialResult | None = None
    not_before: float = 0.0  # Unix time
    id: str = field(default_factory=new_id)
    seconds: float = 0.0
    result: TrialResult = field(init=False)

    @property
    def kind(self) -> WorkKind:
        return "judge" if self.unjudged else "trial"

    @property
    def version(self) -> str | None:
        return self.order.version.skill.id if self.order.version else None

    @property
    def fault(self) -> Fault | None:
        return self.result.fault

    @property
    def culprit(self) -> Role:
        return self._judge if self.result.awaits_judge else self._agent

    @property
    def successes(self) -> list[Role]:
        acted = not self.unjudged and (self.result.awaits_judge or not self.fault)
        judged = not self.fault and any(check.kind == "judge" for check in self.result.checks)
        return [self._agent] * acted + [self._judge] * judged

    @property
    def _agent(self) -> Role:
        return "trial", (self.order.task, self.version)

    @property
    def _judge(self) -> Role:
        return "judge", (self.order.task, self.version, self.order.slot)

    def run(self, work: Work) -> None:
        started = time.monotonic()
        self.result = work.trial(self.order, self.unjudged)
        self.seconds = time.monotonic() - started

    def excuse(self) -> None:
        """Do not blame the skill for a timeout or a crash while the machine was stopped."""
        if self.result.episode.failure and not self.unjudged:
            fault = Fault("transient", "The run was paused or stopped during this trial.")
            self.result = replace(self.result, status="error", feedback=fault.message, fault=fault)

    def record(self, final: bool) -> Trial:
        order, result = self.order, self.result
        return Trial(
            id=self.id,
            version=self.version,
            edits=order.version.edits if order.version else (),
            task=order.task,
            phase=order.phase,
            status=result.status,
            feedback=result.feedback[:FEEDBACK_CHARS],
            arm=order.arm,
            slot=order.slot,
            final=final,
            cost=result.usage.cost,
            seconds=self.seconds,
            model=result.episode.model,
            regraded=self.unjudged is not None,
        )

    def again(self, not_before: float) -> "TrialAttempt":
        unjudged = self.result if self.result.awaits_judge else None
        return TrialAttempt(self.order, unjudged, not_before)


@dataclass(eq=False)
class ProposalAttempt:
    brief: Brief
    not_before: float = 0.0
    id: str = field(default_factory=new_id)
    seconds: float = 0.0
    proposal: Proposal = Proposal(())
    edits: tuple[VettedEdit, ...] = ()
    fault: Fault | None = None

    @property
    def kind(self) -> WorkKind:
        return "proposal"

    @property
    def culprit(self) -> Role:
        return "proposal", tuple(failure.trial for failure in self.brief.failures)

    @property
    def successes(self) -> list[Role]:
        return [] if self.fault else [self.culprit]

    def run(self, work: Work) -> None:
        started = time.monotonic()
        try:
            proposal = work.propose(self.brief)
        except Faulted as error:
            proposal = Proposal((), error.usage.cost, reply=error.reply)
            self.fault = replace(error.fault, message=redact(error.fault.message))
        self.proposal = _redacted(proposal)
        self.edits = tuple(work.vet(self.brief.version, e, new_id()) for e in self.proposal.edits)
        self.seconds = time.monotonic() - started

    def record(self, final: bool) -> VettedProposal:
        return VettedProposal(
            id=self.id,
            version=self.brief.version,
            failures=tuple(failure.trial for failure in self.brief.failures),
            edits=self.edits,
            cost=self.proposal.cost,
            seconds=self.seconds,
            prompt=self.proposal.prompt,
            reply=self.proposal.reply,
            error=self.fault.message if self.fault else "",
            final=final,
        )

    def again(self, not_before: float) -> "ProposalAttempt":
        return ProposalAttempt(self.brief, not_before)


Attempt = TrialAttempt | ProposalAttempt


def _redacted(proposal: Proposal) -> Proposal:
    """A proposer has keys too, and what it says is stored and may end up in the skill."""
    clean = Redactor().text
    edits = [
        Edit(clean(edit.old), clean(edit.new), edit.tasks, clean(edit.why), clean(edit.file))
        for edit in proposal.edits
    ]
    return Proposal(edits, proposal.cost, clean(proposal.prompt), clean(proposal.reply))
