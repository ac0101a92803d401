"""A run, its settings, and what it writes as it goes."""

from dataclasses import dataclass
from typing import Literal

from caliper_opt.records.engines import Engine, Prompts
from caliper_opt.records.evidence import Arm, Conclusion, Decision, Measurement, Plan
from caliper_opt.records.proposals import Goal, VettedProposal
from caliper_opt.records.skills import File, Skill
from caliper_opt.records.tasks import Suite
from caliper_opt.records.trials import Trial

RunKind = Literal["run", "improve", "confirm", "compare"]


@dataclass(frozen=True)
class Limits:
    cost: float | None = None
    trials: int | None = None
    seconds: float | None = None  # of running, summed over resumes
    until: float | None = None  # Unix time


@dataclass(frozen=True)
class SearchOptions:
    search: Literal["adaptive", "plain"] = "adaptive"
    k: int = 3
    seed: int = 0
    goal: Goal = "better"
    margin: float = 0.1
    edit_scripts: bool = False


@dataclass(frozen=True)
class Settings:
    agents: tuple[Engine, ...]  # one for all arms, or one for each
    judge: Engine
    proposer: Engine
    limits: Limits = Limits()
    options: SearchOptions = SearchOptions()
    workers: int = 4
    timeout: float = 120.0
    sandbox: bool = True
    allow_accounts: bool = False
    cluster: str = ""
    batch: str = ""  # runs with the same one share `limits`
    variants: bool = False  # draft them, if no task is held out
    apply: bool = False  # write a confirmed version to the skill
    min_pass_rate: float | None = None
    fail_on_regression: bool = False


@dataclass(frozen=True)
class Snapshot:
    """The user's files as they were when a run began."""

    suite: Suite
    skill: Skill | None
    neighbours: tuple[Skill, ...]
    prompts: Prompts
    inputs: tuple[tuple[str, tuple[File, ...]], ...] = ()  # TrialRequest.inputs, by task
    exclusive: tuple[str, ...] = ()  # tasks that take turns
    arms: tuple[Arm, ...] = ()  # what `run` or `compare` measures
    plan: Plan | None = None  # what `confirm` tests
    shared: tuple[tuple[str, tuple[str, ...]], ...] = ()  # TrialRequest.shared, by task


@dataclass(frozen=True)
class Run:
    id: str
    kind: RunKind
    started: float  # Unix time
    skill_name: str
    skill_path: str  # absolute path of SKILL.md; empty if it is not on disk
    suite_path: str
    original: str | None  # Skill.id
    settings: Settings


@dataclass(frozen=True)
class Charge:
    """Written before work starts, so that work lost in a crash still counts against the limits.

    The Trial or VettedProposal with the same id replaces the estimate. Other work, such as
    drafting variants, is charged once it is done, at its real cost.
    """

    id: str
    kind: Literal["trial", "judge", "proposal", "other"]
    cost: float
    elapsed: float  # seconds that the run has been running, summed over resumes


@dataclass(frozen=True)
class Note:
    """Something that the user should hear of, such as a change of model or a wait."""

    text: str
    kind: Literal["info", "warning", "stopped"] = "info"
    limits: Limits | None = None  # the run's from here on, if a resume changed them


@dataclass(frozen=True)
class Spend:
    trials: int = 0
    errors: int = 0
    proposals: int = 0
    cost: float = 0.0
    seconds: float = 0.0


@dataclass(frozen=True)
class Ending:
    """A finished run's last record."""

    result: Conclusion | Measurement
    spend: Spend
    earlier_confirmations: int = 0  # of the same original


Record = Charge | Trial | VettedProposal | Decision | Plan | Note | Ending
