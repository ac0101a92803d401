"""Borrowing a subscription's access token.

Using a refresh token replaces it, so a copy used in a trial would log the user out. Trials get
the access token alone, and the user's own CLI renews it, in their own home.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from caliper_opt.agents.clis.base import Login
from caliper_opt.errors import Faulted
from caliper_opt.records.engines import Fault
from caliper_opt.redaction import register_secret

RENEW_WITHIN = 240  # seconds; the CLIs renew a token only in about its last five minutes


@dataclass(frozen=True)
class Token:
    value: str
    expires: float  # Unix time
    login: Login


def borrow(read: Callable[[], Token], renew: Callable[[], object] | None, folder: Path) -> Login:
    token = read()
    if renew and token.expires < time.time() + RENEW_WITHIN:
        with FileLock(folder / "caliper-opt.lock"):
            if read() == token:  # else another trial has just had it renewed
                renew()
            token = read()
        if token.expires < time.time():
            message = f"The login in {folder} has expired and could not be renewed. Log in again."
            raise Faulted(Fault("transient", message))  # the network may be down
    register_secret(token.value)
    return token.login
