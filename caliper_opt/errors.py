"""The errors that users see. Each message names the cause and, where there is one, the fix."""

from caliper_opt.records.engines import Fault, Usage


class CaliperError(Exception):
    exit_code = 2


class BadInput(CaliperError):
    """A file or an option is wrong. Nothing has been spent."""

    exit_code = 1


class CannotRun(CaliperError):
    """The input is fine, but an engine, the sandbox or the disk is not."""


class Interrupted(CaliperError):
    exit_code = 130


class InvalidEdit(CaliperError):
    """An edit, or a set of them, does not apply or breaks a guard."""


class Faulted(CaliperError):
    """A provider, the sandbox or a task's own code failed. `usage` was spent before it did."""

    def __init__(self, fault: Fault, usage: Usage | None = None, reply: str = "") -> None:
        super().__init__(fault.message)
        self.fault = fault
        self.usage = usage or Usage()
        self.reply = reply  # what a model said, if the fault is that it could not be read
